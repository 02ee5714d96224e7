// The partition: what each IPU of a replica holds and does, and what passes between them.
"use strict";

// The copies and streams, with their totals, for each ordered pair of ends.
function gatherLinks(copies) {
  return [...groupBy(copies, ({ from, to }) => `${from} ${to}`).values()].map((group) => ({
    from: group[0].from,
    to: group[0].to,
    tensors: group.map((copy) => copy.tensor),
    raw_bytes: sum(group.map((copy) => copy.raw_bytes)),
    wire_bytes: "wire_bytes" in group[0] ? sum(group.map((copy) => copy.wire_bytes)) : null,
  })).sort((a, b) => a.from - b.from || a.to - b.to);
}

// The IPUs in a row, with arcs between them and the host beneath. A line is as thick as its traffic.
class LinkMap extends Chart {
  constructor(ipuCount, links) {
    super("The traffic between the IPUs", 190, { left: 4, right: 4, top: 4, bottom: 4 });
    this.ipuCount = ipuCount;
    this.links = links;
    this.heaviest = most(links.map((link) => link.raw_bytes)) || 1;
  }

  draw() {
    const pitch = Math.min(this.width / this.ipuCount, 220);
    const left = this.left + (this.width - pitch * this.ipuCount) / 2;
    const xOf = (ipu) => left + (ipu + 0.5) * pitch;
    const [ipuTop, ipuBottom, hostTop] = [this.bottom - 98, this.bottom - 68, this.bottom - 24];
    const boxWidth = pitch * 0.8;
    this.paths = this.links.map((link) => {
      const thickness = 1 + Math.min(5, pitch / 6) * Math.sqrt(link.raw_bytes / this.heaviest);
      if (link.from === HOST || link.to === HOST) {
        const isInput = link.from === HOST;
        const x = xOf(isInput ? link.to : link.from) + (isInput ? -1 : 1) * boxWidth * 0.2;
        const [start, end] = isInput ? [hostTop, ipuBottom] : [ipuBottom, hostTop];
        const label = { x: x + (isInput ? -9 : 9), y: (start + end) / 2, align: isInput ? "right" : "left" };
        return { link, thickness, colour: "host", label, from: [x, start], to: [x, end], bend: label.y };
      }
      const reach = link.to - link.from;
      const inset = (Math.sign(reach) * boxWidth * (reach > 0 ? 0.34 : 0.17)) / Math.sqrt(Math.abs(reach));
      const [from, to] = [[xOf(link.from) + inset, ipuTop], [xOf(link.to) - inset, ipuTop]];
      const rise = 100 - 64 / Math.sqrt(Math.abs(reach)) + (reach < 0 ? 14 : 0);
      const label = { x: (from[0] + to[0]) / 2, y: ipuTop - rise * 0.75 - 13, align: "center" };
      return { link, thickness, colour: "link", label: Math.abs(reach) === 1 && label, from, to, bend: ipuTop - rise };
    });
    for (const path of this.paths) this.drawArrow(path);
    for (const { link, label } of pitch > 64 ? this.paths : []) {
      if (label && (pitch > 150 || label.align === "center")) {
        this.text(bytesText(link.raw_bytes), label.x, label.y, label.align);
      }
    }
    for (const ipu of range(this.ipuCount)) {
      const label = pitch > 60 ? placeText(ipu) : pitch > 24 ? String(ipu) : "";
      this.drawBox(label, xOf(ipu), ipuTop, boxWidth, ipuBottom - ipuTop);
    }
    this.drawBox("Host", this.left + this.width / 2, hostTop, pitch * (this.ipuCount - 0.2), 24);
  }

  drawBox(label, centre, top, width, height) {
    this.pen.fillStyle = colourOf("idle");
    this.pen.beginPath();
    this.pen.roundRect(centre - width / 2, top, width, height, 5);
    this.pen.fill();
    this.text(label, centre, top + height / 2, "center", "text");
  }

  drawArrow(path) {
    const { pen } = this;
    const { from: [x0, y0], to: [x1, y1], bend, thickness } = path;
    const head = thickness + 4;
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
      this.pen.isPointInStroke(curve, x * devicePixelRatio, y * devicePixelRatio))?.link;
    return link && {
      title: routeText(link),
      rows: [
        ["Raw", bytesText(link.raw_bytes)],
        link.wire_bytes !== null && ["Compressed", bytesText(link.wire_bytes)],
        ["Tensors", countText(link.tensors.length)],
      ],
    };
  }
}

const routeText = ({ from, to }) => `${placeText(from)} → ${placeText(to)}`;

function ipuTable(step) {
  const held = groupBy(step.operations.filter((op) => op.type !== "IpuCopy"), (op) => op.ipu);
  const kindsOf = (ops) => [...groupBy(ops, (op) => op.type)]
    .map(([type, group]) => ({ type, count: group.length, cycles: sum(group.map((op) => op.cycles)) }))
    .sort((a, b) => b.cycles - a.cycles)
    .map(({ type, count }) => (count > 1 ? `${type} ×${count}` : type))
    .join(", ");
  const listOps = (ipu) => () => dispatchEvent(new CustomEvent("listops", { detail: ipu }));
  return new Table([
    { title: "IPU", isText: true, value: (ipu) => ipu.ipu },
    {
      title: "Ops",
      value: (ipu) => ipu.ops,
      show: (ops, { ipu }) =>
        el("a", { href: "#operations", title: "List them", onclick: listOps(ipu) }, countText(ops)),
    },
    {
      title: "Kinds, costliest first",
      isText: true,
      isWide: true,
      value: ({ ipu }) => kindsOf(held.get(ipu) ?? []) || null,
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
  ], step.replicaIpus);
}

function trafficCard(step, copies, links) {
  const SPACING = 1e6; // more than there can be IPUs, so that routes sort by source first
  const table = new Table([
    { title: "Link", isText: true, value: ({ from, to }) => (from + 1) * SPACING + to, show: (_, row) => routeText(row) },
    { title: "Tensors", isText: true, isWide: true, value: (row) => row.tensor ?? row.tensors.join(", "), show: nameText },
    { title: "Raw", value: (row) => row.raw_bytes, show: bytesText },
    step.hasRun && { title: "Compressed", value: (row) => row.wire_bytes, show: bytesText },
    step.hasRun && {
      title: "Ratio",
      hint: "Compressed bytes as a share of the raw ones",
      value: (row) => (row.wire_bytes == null ? null : row.wire_bytes / (row.raw_bytes || 1)),
      show: percentText,
    },
  ], links, { pageSize: 8 });
  const rows = chooser("Rows", ["By link", "By tensor"], (i) => table.setRows([links, copies][i]));
  return card("Bytes over each link in one step", rows,
    new LinkMap(step.replicaIpus.length, links).element, table.element,
    el("p.hint", step.hasRun
      ? "Compression is the emulator's own, between its ranks. Modelled time counts the raw bytes."
      : "Compressed sizes depend on the values, so only a run knows them."));
}

function partitionSection(step) {
  const copies = [...step.figures.copies, ...step.streams];
  return section("Partition",
    `Which ops are on which IPU, and what moves between them${step.figures.replicas > 1 ? ", in replica 0" : ""}.`,
    card("What each IPU does", activityLegend(), ipuTable(step).element),
    copies.length > 0 && trafficCard(step, copies, gatherLinks(copies)));
}
