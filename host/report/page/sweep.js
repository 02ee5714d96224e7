// The report of a sweep: throughput and efficiency against the number of IPUs, and every point.
"use strict";

const SERIES_COLOURS = 8;

// What a point may differ in, beside its IPUs.
const SETTINGS = {
  target: (point) => point.target,
  link: (point) => point.link_gbps && `${point.link_gbps} Gb/s links`,
  batches: (point) => point.batches && counted(point.batches, "batch"),
};
const replicasText = (point) => counted(point.replicas ?? 1, "replica");
const replicaSizeText = (point) =>
  `${counted(point.ipus / (point.replicas ?? 1), "IPU")} a replica`;

const byIpus = (a, b) => a.ipus - b.ipus;
const varies = (points, describe) => groupBy(points, describe).size > 1;

// A line joins points that differ only in their IPUs: with the same number of replicas, or with
// replicas of the same size if that makes fewer lines.
function gatherSeries(points) {
  const [byCount, bySize] = [replicasText, replicaSizeText].map((describeReplicas) => {
    const varying = [...Object.values(SETTINGS), describeReplicas].filter((s) => varies(points, s));
    return groupBy(points, (point) => varying.map((describe) => describe(point)).join(", "));
  });
  return [...(bySize.size < byCount.size ? bySize : byCount)].map(([name, members], i) => ({
    name: name || "modelled",
    colour: `series-${i % SERIES_COLOURS}`,
    points: members.sort(byIpus),
  }));
}

const pointText = (point) =>
  counted(point.ipus, "IPU") + (point.replicas > 1 ? ` as ${replicasText(point)}` : "");

// `measure` is { title, valueOf(point), idealOf(point), scale(values): { place(value), marks } },
// where `place` is from 0 at the bottom to 1 at the top, and marks are [value, label].
class ScalingChart extends Chart {
  constructor(series, measure) {
    super(`${measure.title} against the number of IPUs`, 300, { left: 52, right: 20 });
    this.measure = measure;
    this.series = series.map((line) => ({
      ...line,
      points: line.points.filter((point) => measure.valueOf(point) > 0),
    }));
  }

  draw() {
    const { valueOf, idealOf } = this.measure;
    const points = this.series.flatMap((line) => line.points);
    this.dots = [];
    if (points.length === 0) return;
    const counts = [...new Set(points.map((point) => point.ipus))].sort((a, b) => a - b);
    const octaves = Math.log2(counts.at(-1) / counts[0]);
    const xOf = (ipus) =>
      this.left + 12 + (this.width - 24) * (octaves ? Math.log2(ipus / counts[0]) / octaves : 0.5);
    const scale = this.measure.scale(
      [...points.map(valueOf), ...points.map(idealOf)].filter(Boolean),
    );
    const yOf = (value) => this.bottom - this.height * scale.place(value);
    const trace = (line, of) =>
      line.points.filter(of).map((point) => [xOf(point.ipus), yOf(of(point))]);

    this.yAxis(scale.marks.map(([value, label]) => [yOf(value), label]));
    this.rule(this.bottom, "faint");
    this.xAxis(
      counts.map((ipus) => [xOf(ipus), countText(ipus)]),
      "IPUs",
    );
    const ideals = [
      ...groupBy(points, ({ target, batches }) => `${target} ${batches}`).values(),
    ].map((group) => trace({ points: group.sort(byIpus) }, idealOf));
    for (const ideal of ideals) this.line(ideal, "faint", { isDashed: true, width: 1.5 });
    for (const line of this.series) {
      this.line(trace(line, valueOf), line.colour, { width: 2 });
      for (const point of line.points) {
        this.drawDot({ line, point, x: xOf(point.ipus), y: yOf(valueOf(point)) });
      }
    }
  }

  drawDot(dot) {
    const { pen } = this;
    this.dots.push(dot);
    pen.strokeStyle = colourOf(dot.line.colour);
    pen.fillStyle = colourOf(dot.point.fits ? dot.line.colour : "card");
    pen.beginPath();
    pen.arc(dot.x, dot.y, 3.5, 0, 2 * Math.PI);
    pen.fill();
    pen.stroke();
  }

  tipAt(x, y) {
    const distance = (dot) => Math.hypot(dot.x - x, dot.y - y);
    const dot = this.dots?.length > 0 && highest(this.dots, (other) => -distance(other));
    if (!dot || distance(dot) > 30) return null;
    const { line, point } = dot;
    return {
      title: pointText(point),
      rows: [
        [line.name, point.fits ? "fits" : "does not fit", line.colour],
        ["Throughput", `${rateText(point.batches_per_second)} batches/s`],
        point.efficiency > 0 && ["Efficiency", percentText(point.efficiency)],
        ["Latency", secondsText(point.latency_seconds)],
      ],
    };
  }
}

const THROUGHPUT = {
  title: "Throughput",
  valueOf: (point) => point.batches_per_second,
  idealOf: (point) => (point.efficiency > 0 ? point.batches_per_second / point.efficiency : null),
  scale(values) {
    const low = values.reduce((a, b) => Math.min(a, b)) / 1.5;
    const high = most(values) * 1.5;
    const decades = Math.log10(high / low);
    const marks = range(Math.ceil(decades) + 1)
      .flatMap((i) =>
        (decades > 3 ? [1] : [1, 2, 5]).map((f) => f * 10 ** (Math.floor(Math.log10(low)) + i)),
      )
      .filter((value) => value >= low && value <= high);
    return {
      place: (value) => Math.log10(value / low) / decades,
      marks: marks.map((value) => [value, metricText(value, "", countText)]),
    };
  },
};

const EFFICIENCY = {
  title: "Efficiency",
  valueOf: (point) => point.efficiency,
  idealOf: () => 1,
  scale(values) {
    const high = most(values) * 1.06;
    return {
      place: (value) => value / high,
      marks: ticks(0, high, 6).map((share) => [share, percentText(share)]),
    };
  },
};

function sweepVerdict(title, note, points) {
  const fitting = points.filter((point) => point.fits);
  const varying = Object.values(SETTINGS).filter((describe) => varies(points, describe));
  const describe = (point) =>
    [pointText(point), ...varying.map((setting) => setting(point))].join(", ");
  const best = (score) => fitting.length > 0 && highest(fitting, score);
  const fastest = best((point) => point.batches_per_second);
  const quickest = best((point) => -point.latency_seconds);
  const smallest = best((point) => -point.ipus);
  return headline({
    title: title || "Sweep",
    facts: [
      `A sweep of ${counted(points.length, "configuration")}`,
      ...Object.values(SETTINGS)
        .filter((s) => !varying.includes(s))
        .map((s) => s(points[0])),
      points.some((point) => point.pipelined) && "pipelined",
    ],
    isGood: fitting.length > 0,
    badge: fitting.length > 0 ? `${fitting.length} of ${points.length} fit` : "None fits",
    sentences: [
      fastest
        ? [
            "The highest throughput is on ",
            el("b", describe(fastest)),
            fastest.efficiency > 0 && `, at ${percentText(fastest.efficiency)} parallel efficiency`,
            ".",
            fastest.busiest_link_share > 0.5 && [
              ` The link from ${fastest.busiest_link} is in use for `,
              `${percentText(fastest.busiest_link_share)} of its step.`,
            ],
          ]
        : "Try more IPUs for each replica, smaller tensors, or float16.",
      note,
    ],
    figures: fastest && [
      figure(
        "Highest modelled throughput",
        [rateText(fastest.batches_per_second), el("small", " batches/s")],
        describe(fastest),
      ),
      figure("Lowest modelled latency", secondsText(quickest.latency_seconds), describe(quickest)),
      figure(
        "Fewest IPUs that fit",
        countText(smallest.ipus),
        `${describe(smallest)}: ${bytesText(smallest.peak_tile_bytes)} on the fullest tile`,
      ),
    ],
  });
}

function pointsTable(points) {
  const field = (title, key, more) =>
    points.some((point) => point[key] != null) && { title, value: (point) => point[key], ...more };
  const setting = (title, key, more) =>
    varies(points, (point) => point[key]) && field(title, key, more);
  const outcome = (point) => point.reason ?? (point.fits ? "fits" : "does not fit");
  return new Table(
    [
      field("IPUs", "ipus"),
      setting("Replicas", "replicas"),
      setting("Batches", "batches"),
      setting("Target", "target", { isText: true }),
      setting("Link Gb/s", "link_gbps", { show: String }),
      {
        title: "Outcome",
        isText: true,
        value: outcome,
        show: (text, point) =>
          point.reason
            ? el("span.reason", text)
            : el(`span.outcome.${point.fits ? "good" : "bad"}`, text),
      },
      field("Fullest tile", "peak_tile_bytes", { show: bytesText }),
      field("Latency", "latency_seconds", { show: secondsText }),
      field("Batches/s", "batches_per_second", { show: rateText }),
      field("Efficiency", "efficiency", { show: percentText }),
      field("Split of the step", "compute_share", {
        isText: true,
        show: (_, point) =>
          splitBar(
            pointText(point),
            ACTIVITIES.map(({ name }) => point[`${name}_share`]),
          ),
      }),
      field("Busiest link", "busiest_link_share", {
        isText: true,
        show: (share, point) =>
          point.busiest_link && `${point.busiest_link}, ${percentText(share)}`,
      }),
      field("Wall time", "wall_step_seconds", {
        hint: "The emulator's own, for a step",
        show: secondsText,
      }),
    ],
    points,
    { pageSize: 48 },
  );
}

function sweepReport({ title, note, sweep: { points } }) {
  const series = gatherSeries(points.filter((point) => point.batches_per_second > 0));
  const hasHollow = series.some((line) => line.points.some((point) => !point.fits));
  return [
    sweepVerdict(title, note, points),
    series.length > 0 &&
      section(
        "Scaling",
        [
          "The ideal is the throughput of one IPU times their number. ",
          "Efficiency is the share of it that is reached.",
          points.some((point) => point.baseline_fits === false) &&
            " One IPU is timed even if it overflows.",
        ],
        legend([
          ...series.map(({ name, colour }) => [swatch(colour), name]),
          [dashes("faint"), "ideal"],
          ...(hasHollow ? [[el("i.hollow"), "does not fit"]] : []),
        ]),
        el(
          "div.pair",
          card(
            "Modelled throughput, in batches a second",
            null,
            new ScalingChart(series, THROUGHPUT).element,
          ),
          card("Parallel efficiency", null, new ScalingChart(series, EFFICIENCY).element),
        ),
      ),
    section(
      "Points",
      "Every configuration. Click a heading to sort by it.",
      card(counted(points.length, "configuration"), activityLegend(), pointsTable(points).element),
    ),
  ];
}
