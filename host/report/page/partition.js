// The partition: what each IPU of a replica holds and does, and what passes between them.
"use strict";

const BOX_HEIGHT = 28;

// The copies and streams, with their totals, for each ordered pair of ends.
function gatherLinks(copies) {
  return [...groupBy(copies, ({ from, to }) => `${from} ${to}`).values()]
    .map((group) => ({
      from: group[0].from,
      to: group[0].to,
      tensor: highest(group, (copy) => copy.raw_bytes).tensor,
      others: group.length - 1,
      raw_bytes: sum(group.map((copy) => copy.raw_bytes)),
      wire_bytes: "wire_bytes" in group[0] ? sum(group.map((copy) => copy.wire_bytes)) : null,
    }))
    .sort((a, b) => a.from - b.from || a.to - b.to);
}

const isStream = ({ from, to }) => from === HOST || to === HOST;

// The IPUs in a row, with the host beneath. Copies to later IPUs arch over the row, and those to
// earlier ones under it. The more bytes, the thicker the line.
class LinkMap extends Chart {
  constructor(links) {
    super("The traffic between the IPUs", 0, { left: 4, right: 4, top: 0, bottom: 0 });
    this.ipuCount = 1 + most(links.flatMap(({ from, to }) => [from, to]));
    this.links = links;
    this.heaviest = most(links.map((link) => link.raw_bytes)) || 1;
    const reaches = links.filter((link) => !isStream(link)).map(({ from, to }) => to - from);
    const [forward, back] = [most(reaches), most(reaches.map((reach) => -reach))];
    const room = (reach) => (reach === 0 ? 8 : reach === 1 ? 54 : 84);
    this.hasLongArcs = Math.max(forward, back) > 1;
    this.hasHost = links.some(isStream);
    this.rowTop = room(forward);
    this.rowBottom = this.rowTop + BOX_HEIGHT;
    this.hostTop = this.rowBottom + Math.max(room(back), this.hasHost ? 40 : 0);
    this.setHeight(this.hostTop + (this.hasHost ? BOX_HEIGHT + 12 : 0));
  }

  xOf(ipu) {
    return this.left + this.width / 2 + (ipu + 0.5 - this.ipuCount / 2) * this.pitch;
  }

  // A path leaves `from` and reaches `to` upright, pulled towards the height `bend`.
  streamPath({ from, to }) {
    const side = from === HOST ? -1 : 1;
    const x = this.xOf(Math.max(from, to)) + side * this.pitch * 0.08;
    const ends = [
      [x, this.rowBottom],
      [x, this.hostTop],
    ];
    const bend = (this.rowBottom + this.hostTop) / 2;
    return {
      from: ends.at(side < 0 ? 1 : 0),
      to: ends.at(side < 0 ? 0 : 1),
      bend,
      colour: "host",
      label: [x + side * 10, bend, side < 0 ? "right" : "left"],
    };
  }

  copyPath({ from, to }) {
    const side = Math.sign(to - from);
    const nearness = 1 / Math.abs(to - from);
    const inset = side * this.pitch * 0.28 * nearness;
    const y = side > 0 ? this.rowTop : this.rowBottom;
    const rise = 104 - 68 * Math.sqrt(nearness);
    const middle = (this.xOf(from) + this.xOf(to)) / 2;
    return {
      from: [this.xOf(from) + inset, y],
      to: [this.xOf(to) - inset, y],
      bend: y - side * rise,
      colour: "link",
      label: !this.hasLongArcs && [middle, y - side * (rise * 0.75 + 14), "center"],
    };
  }

  draw() {
    const pitch = (this.pitch = Math.min(this.width / this.ipuCount, 220));
    this.paths = this.links.map((link) => ({
      link,
      thickness: 1 + Math.min(4, pitch / 12) * Math.sqrt(link.raw_bytes / this.heaviest),
      ...(isStream(link) ? this.streamPath(link) : this.copyPath(link)),
    }));
    for (const path of this.paths) {
      this.drawArrow(path);
      const hasRoom = pitch > (isStream(path.link) ? 150 : 64);
      if (path.label && hasRoom) this.text(bytesText(path.link.raw_bytes), ...path.label);
    }
    for (const ipu of range(this.ipuCount)) {
      const label = pitch > 60 ? placeText(ipu) : pitch > 24 ? String(ipu) : "";
      this.drawBox(label, this.xOf(ipu), this.rowTop, pitch * 0.8);
    }
    if (this.hasHost) {
      this.drawBox("Host", this.left + this.width / 2, this.hostTop, pitch * (this.ipuCount - 0.2));
    }
  }

  drawBox(label, centre, top, width) {
    this.pen.fillStyle = colourOf("idle");
    this.pen.beginPath();
    this.pen.roundRect(centre - width / 2, top, width, BOX_HEIGHT, 5);
    this.pen.fill();
    this.text(label, centre, top + BOX_HEIGHT / 2, "center", "text");
  }

  drawArrow(path) {
    const { pen } = this;
    const {
      from: [x0, y0],
      to: [x1, y1],
      bend,
      thickness,
    } = path;
    const head = thickness * 1.6 + 2;
    const neck = y1 + Math.sign(bend - y1) * head;
    path.curve = new Path2D(`M ${x0} ${y0} C ${x0} ${bend} ${x1} ${bend} ${x1} ${neck}`);
    pen.strokeStyle = pen.fillStyle = colourOf(path.colour);
    pen.lineWidth = thickness;
    pen.stroke(path.curve);
    pen.fill(new Path2D(`M ${x1} ${y1} L ${x1 - head * 0.7} ${neck} h ${head * 1.4} Z`));
  }

  tipAt(x, y) {
    this.pen.lineWidth = 10;
    const link = this.paths?.findLast(({ curve }) =>
      this.pen.isPointInStroke(curve, x * devicePixelRatio, y * devicePixelRatio),
    )?.link;
    return (
      link && {
        title: routeText(link),
        rows: [
          ["Raw", bytesText(link.raw_bytes)],
          link.wire_bytes !== null && ["Compressed", bytesText(link.wire_bytes)],
          ["Tensors", countText(link.others + 1)],
        ],
      }
    );
  }
}

const routeText = ({ from, to }) => `${placeText(from)} → ${placeText(to)}`;

function ipuTable(step) {
  const held = groupBy(
    step.operations.filter((op) => op.type !== "IpuCopy"),
    (op) => op.ipu,
  );
  const kindsOf = (ops) =>
    [...groupBy(ops, (op) => op.type)]
      .map(([type, group]) => ({
        type,
        count: group.length,
        cycles: sum(group.map((op) => op.cycles)),
      }))
      .sort((a, b) => b.cycles - a.cycles)
      .map(({ type, count }) => (count > 1 ? `${type} ×${count}` : type))
      .join(", ");
  const listOps = (ipu) => () => dispatchEvent(new CustomEvent("listops", { detail: ipu }));
  return new Table(
    [
      { title: "IPU", isText: true, value: (ipu) => ipu.ipu },
      {
        title: "Ops",
        value: (ipu) => ipu.ops,
        show: (ops, { ipu }) =>
          el(
            "a",
            { href: "#operations", title: "List them", onclick: listOps(ipu) },
            countText(ops),
          ),
      },
      {
        title: "Kinds, costliest first",
        isText: true,
        isWide: true,
        value: ({ ipu, ops }) =>
          kindsOf(held.get(ipu) ?? []) || (ops > 0 ? "(shared with other IPUs)" : null),
        show: (kinds) => el("span.clipped", { title: printable(kinds) }, kinds),
      },
      { title: "Fullest tile", value: (ipu) => ipu.peak_tile_bytes, show: bytesText },
      { title: "Compute cycles", value: (ipu) => ipu.compute_cycles },
      {
        title: "Split of the step",
        isText: true,
        value: (ipu) => ipu.busyShare,
        show: (_, { ipu, shares }) => splitBar(placeText(ipu), shares),
      },
    ],
    step.replicaIpus,
  );
}

function trafficCard(step, copies, links) {
  const SPACING = 1e6; // more than there can be IPUs, so that routes sort by source first
  const table = new Table(
    [
      {
        title: "Link",
        isText: true,
        value: ({ from, to }) => (from + 1) * SPACING + to,
        show: (_, row) => routeText(row),
      },
      {
        title: "Tensors",
        isText: true,
        isWide: true,
        value: (row) => row.tensor,
        show: (name, { others }) =>
          nameText(others > 0 ? `${name} and ${countText(others)} more` : name),
      },
      { title: "Raw", value: (row) => row.raw_bytes, show: bytesText },
      step.hasRun && { title: "Compressed", value: (row) => row.wire_bytes, show: bytesText },
      step.hasRun && {
        title: "Ratio",
        hint: "Compressed bytes as a share of the raw ones",
        value: (row) => (row.wire_bytes == null ? null : row.wire_bytes / (row.raw_bytes || 1)),
        show: percentText,
      },
    ],
    links,
    { pageSize: 8 },
  );
  const rows = chooser("Rows", ["By link", "By tensor"], (i) => table.setRows([links, copies][i]));
  return card(
    "Bytes over each link in one step",
    rows,
    new LinkMap(links).element,
    table.element,
    el(
      "p.hint",
      step.hasRun
        ? "Compression is the emulator's own, between its ranks. Modelled time counts the raw bytes."
        : "Compressed sizes depend on the values, so only a run knows them.",
    ),
  );
}

function partitionSection(step) {
  const scope = step.figures.replicas > 1 ? ", in replica 0" : "";
  const copies = [...step.figures.copies, ...step.streams];
  return section(
    "Partition",
    `Which ops are on which IPU, and what moves between them${scope}.`,
    card("What each IPU does", activityLegend(), ipuTable(step).element),
    copies.length > 0 && trafficCard(step, copies, gatherLinks(copies)),
  );
}
