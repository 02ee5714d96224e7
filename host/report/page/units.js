// Numbers and names as people read them. The formats match the command's.
"use strict";

const sum = (values) => values.reduce((total, value) => total + value, 0);
const most = (values) => values.reduce((best, value) => Math.max(best, value), 0);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const range = (count) => Array.from({ length: count }, (_, index) => index);

// The first of the items with the highest score.
const highest = (items, score) =>
  items.reduce((best, item) => (score(item) > score(best) ? item : best));

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

const wholeNumbers = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const countText = (count) => wholeNumbers.format(count);
const threeDigits = (value) => value.toFixed((value < 99.95) + (value < 9.995));
const rateText = (rate) => (rate >= 100 ? countText(rate) : rate.toPrecision(3));

function counted(count, noun) {
  const plural = noun.endsWith("h") ? "es" : "s";
  return `${countText(count)} ${noun}${count === 1 ? "" : plural}`;
}

// The value in the largest unit that leaves it at 1 or more, and that unit.
function scaled(value, base, units) {
  let unit = 0;
  for (; value >= base * 0.9995 && unit + 1 < units.length; unit++) value /= base;
  return [value, units[unit]];
}

const BYTE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB"];
const TIME_UNITS = ["ns", "µs", "ms", "s"];

function bytesText(bytes) {
  const [size, unit] = scaled(bytes, 1024, BYTE_UNITS);
  return `${size.toFixed(unit === "B" ? 0 : 1)} ${unit}`;
}

function secondsText(seconds) {
  const [time, unit] = scaled(seconds * 1e9, 1000, TIME_UNITS);
  return `${threeDigits(time)} ${unit}`;
}

function metricText(value, unit = "", digits = threeDigits) {
  const [size, prefix] = scaled(value, 1000, ["", "k", "M", "G", "T", "P", "E"]);
  return `${prefix ? digits(size) : Number(size.toPrecision(3))} ${prefix}${unit}`.trim();
}

function percentText(share) {
  if (share > 0 && share < 0.0005) return "<0.1%";
  return `${(100 * share).toFixed(share > 0 && share < 0.0995 ? 1 : 0)}%`;
}

// Spells out the characters that would hide or reorder their neighbours.
const printable = (text) =>
  text.replace(/[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, (character) => {
    const code = character.charCodeAt(0).toString(16).padStart(2, "0");
    return `\\${code.length > 2 ? "u" : "x"}${code}`;
  });
