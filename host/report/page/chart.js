// Drawing on canvases: sizes, themes, axes, and a chart of stacked columns.
"use strict";

const colourOf = (name) =>
  getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

// Redraws itself when its width or the theme changes. Subclasses have `draw`, and `tipAt(x, y)`.
class Chart {
  constructor(description, height, margins) {
    this.element = el("canvas", { role: "img", ariaLabel: description });
    this.pen = this.element.getContext("2d");
    this.margins = { left: 68, right: 12, top: 14, bottom: 42, ...margins };
    this.setHeight(height);
    new ResizeObserver(() => this.paint()).observe(this.element);
    addEventListener("themechange", () => this.paint());
    withTip(this.element, (event) => this.tipAt(event.offsetX, event.offsetY));
  }

  setHeight(height) {
    this.element.style.height = `${height}px`;
  }

  // However often it is called, there is one painting for each frame.
  refresh() {
    cancelAnimationFrame(this.frame);
    this.frame = requestAnimationFrame(() => this.paint());
  }

  paint() {
    const { element, pen, margins } = this;
    element.width = Math.round(element.clientWidth * devicePixelRatio);
    element.height = Math.round(element.clientHeight * devicePixelRatio);
    this.left = margins.left;
    this.top = margins.top;
    this.right = element.clientWidth - margins.right;
    this.bottom = element.clientHeight - margins.bottom;
    this.width = this.right - this.left;
    this.height = this.bottom - this.top;
    if (this.width > 1) {
      pen.scale(devicePixelRatio, devicePixelRatio);
      pen.font = `11.5px ${getComputedStyle(element).fontFamily}`;
      pen.textBaseline = "middle";
      this.draw();
    }
  }

  text(text, x, y, align = "center", colour = "muted") {
    Object.assign(this.pen, { textAlign: align, fillStyle: colourOf(colour) });
    this.pen.fillText(printable(text), x, y);
  }

  line(points, colour, { width = 1, isDashed = false } = {}) {
    const { pen } = this;
    Object.assign(pen, { strokeStyle: colourOf(colour), lineWidth: width, lineJoin: "round" });
    pen.setLineDash(isDashed ? [5, 4] : []);
    pen.beginPath();
    for (const [x, y] of points) pen.lineTo(x, y);
    pen.stroke();
    pen.setLineDash([]);
  }

  rule(y, colour, style) {
    const crisp = Math.round(y) + 0.5;
    this.line(
      [
        [this.left, crisp],
        [this.right, crisp],
      ],
      colour,
      style,
    );
  }

  // Marks are [position, label].
  yAxis(marks) {
    for (const [y, label] of marks) {
      this.rule(y, "grid");
      this.text(label, this.left - 8, y, "right");
    }
  }

  xAxis(marks, title) {
    let free = -Infinity;
    for (const [x, label] of marks) {
      const half = this.pen.measureText(label).width / 2;
      if (x - half < free || x + half > this.element.clientWidth) continue;
      const crisp = Math.floor(x) + 0.5;
      this.line(
        [
          [crisp, this.bottom],
          [crisp, this.bottom + 4],
        ],
        "faint",
      );
      this.text(label, x, this.bottom + 14);
      free = x + half + 8;
    }
    this.text(title, this.left + this.width / 2, this.bottom + 33);
  }
}

// Round values from `low` to `high`: at most about `count`, and at least `least` apart.
function ticks(low, high, count, least = 0) {
  const rough = Math.max((high - low) / count, least) || 1;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough * 0.999);
  const first = Math.ceil(low / step);
  return range(clamp(Math.floor(high / step) - first + 1, 0, 100)).map((i) =>
    Number(((first + i) * step).toPrecision(14)),
  );
}

// Bytes on a tile, in columns, against the tile's size. `setColumns` takes
// { count, partsOf(i): [[bytes, colour], ...], tipOf(i), axisTitle, selected, keepsLimit }.
class MemoryChart extends Chart {
  constructor(description, limitBytes, height, select) {
    super(description, height, { top: 22 });
    this.limitBytes = limitBytes;
    if (select) {
      this.element.style.cursor = "pointer";
      this.element.onclick = (event) => select(this.columnAt(event.offsetX));
    }
  }

  setColumns(columns) {
    Object.assign(this, columns);
    this.totals = range(this.count).map((i) => sum(this.partsOf(i).map(([bytes]) => bytes)));
    this.refresh();
  }

  // Columns that share a pixel are stood for by their tallest, so that no peak is lost.
  get slotCount() {
    return Math.min(this.count, Math.floor(this.width));
  }

  columnIn(slot) {
    const [first, end] = [slot, slot + 1].map((s) => Math.floor((s * this.count) / this.slotCount));
    return first + highest(range(end - first), (i) => this.totals[first + i]);
  }

  columnAt(x) {
    const slot = Math.floor(((x - this.left) / this.width) * this.slotCount);
    return this.columnIn(clamp(slot, 0, this.slotCount - 1));
  }

  tipAt(x) {
    return this.count > 0 && x >= this.left && this.tipOf(this.columnAt(x));
  }

  draw() {
    // Far below the limit, drawing to its scale would flatten everything.
    const peak = Math.max(most(this.totals), 1);
    const showsLimit = this.keepsLimit || peak > this.limitBytes / 5;
    const ceiling = 1.04 * Math.max(peak, showsLimit ? this.limitBytes : 0);
    const yOf = (bytes) => this.bottom - (bytes / ceiling) * this.height;
    const [size, unit] = scaled(ceiling, 1024, BYTE_UNITS);
    this.yAxis(ticks(0, size, 6).map((tick) => [yOf((tick * ceiling) / size), `${tick} ${unit}`]));
    this.drawColumns(yOf);
    const pitch = this.width / this.count;
    const marks = ticks(0, this.count - 1, this.width / (this.count > 99 ? 70 : 28), 1);
    this.xAxis(
      marks.map((i) => [this.left + (i + 0.5) * pitch, countText(i)]),
      this.axisTitle,
    );

    const limit = `Tile limit ${bytesText(this.limitBytes)}`;
    if (showsLimit) {
      const end = this.right - this.pen.measureText(limit).width - 6;
      this.rule(yOf(this.limitBytes), "card"); // so that the dashes show over dark bars
      this.rule(yOf(this.limitBytes), "limit", { isDashed: true });
      this.line(
        [
          [end - 23, 9.5],
          [end, 9.5],
        ],
        "limit",
        { isDashed: true },
      );
      this.text(limit, this.right, 10, "right", "limit");
    } else {
      this.text(`${limit}, far above this scale`, this.right, 10, "right");
    }
  }

  drawColumns(yOf) {
    const { pen, slotCount } = this;
    const pitch = this.width / slotCount;
    const gap = pitch > 6 ? Math.max(pitch * 0.16, pitch - 72) : 0;
    const colours = {};
    for (let slot = 0; slot < slotCount; slot++) {
      const column = this.columnIn(slot);
      const x = Math.round(this.left + slot * pitch + gap / 2);
      const width = Math.round(this.left + (slot + 1) * pitch - gap / 2) - x;
      if (column === this.selected && slotCount > 1) {
        pen.fillStyle = colourOf("selection");
        pen.beginPath();
        pen.roundRect(x + width / 2 - 16, this.bottom + 5, 32, 17, 8);
        pen.fill();
      }
      let below = 0;
      for (const [bytes, colour] of this.partsOf(column)) {
        const [low, high] = [below, (below += bytes)].map((level) => Math.round(yOf(level)));
        pen.fillStyle = colours[colour] ??= colourOf(colour);
        pen.fillRect(x, high, width, low - high);
      }
    }
  }
}
