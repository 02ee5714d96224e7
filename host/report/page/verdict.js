// The verdict: whether the program fits, how fast it is, and what holds it back.
"use strict";

function memorySentence({ figures, memory, fullestIpu }) {
  const { peak_tile: tile, peak_bytes: bytes } = memory[fullestIpu];
  const limit = figures.tile_bytes;
  const overfull = memory.filter((ipu) => ipu.peak_bytes > limit).length;
  return [
    `Tile ${countText(tile)} of IPU ${fullestIpu} needs `, el("b", bytesText(bytes)),
    ` and has ${bytesText(limit)}, so it is `, el("b", `${bytesText(bytes - limit)} short`), ".",
    overfull > 1 && ` ${overfull} of ${counted(memory.length, "IPU")} overflow.`,
  ];
}

// The kind of op that takes most of an IPU's cycles on the chip.
function costliestKind({ operations }, ipu) {
  const own = operations.filter((op) => op.cycles > 0 && (op.ipu === ipu || op.ipu < 0));
  if (own.length === 0) return null;
  const cyclesOf = (ops) => sum(ops.map((op) => op.cycles));
  const [type, ops] = highest([...groupBy(own, (op) => op.type)], ([, ops]) => cyclesOf(ops));
  return ` ${type} takes ${percentText(cyclesOf(ops) / cyclesOf(own))} of that IPU's cycles on the chip.`;
}

// A step is as slow as its busiest link or IPU.
function bottleneckSentence(step, busiest) {
  const { figures: { modelled }, stepCycles } = step;
  if (stepCycles === 0) return "The program takes no time.";
  const blame = (cause, ...reason) => ["The bottleneck is ", el("b", cause), ": ", reason];
  const [compute, exchange, sync, link, host] = busiest.shares;
  const linkShare = modelled.busiest_link_cycles / stepCycles;
  if (linkShare > Math.max(0.5, compute + exchange + sync)) {
    return blame(`the link from ${modelled.busiest_link.replace("host", "the host")}`,
      `it is in use for ${percentText(linkShare)} of the step.`);
  }
  const [share, cause] = highest([
    [compute, "compute"],
    [exchange, "exchange between tiles"],
    [sync, "sync between many small steps"],
    [link, "waiting for IPU-Links"],
    [host, "waiting for host transfers"],
  ], ([share]) => share);
  const isOnChip = share > Math.max(link, host);
  return blame(`${cause} on IPU ${busiest.ipu}`, `it takes ${percentText(share)} of the step.`,
    isOnChip && costliestKind(step, busiest.ipu % step.replicaIpus.length));
}

// What the busiest IPU loses in waiting, no faster op can win back.
function idleSentence({ figures, replicaIpus }, busiest) {
  const idle = busiest.shares[IDLE];
  if (idle < 0.2 || replicaIpus.filter((ipu) => ipu.busyShare > 0).length < 2) return null;
  const cause = figures.pipelined
    ? "while the pipeline fills and drains. More batches in a step would help."
    : "while the IPUs take turns. A pipeline would overlap them.";
  return `Even the busiest IPU is idle for ${percentText(idle)} of the step, ${cause}`;
}

function verdictFigures({ figures, ipus, operations, hasRun }) {
  const { modelled, peak_tile_bytes: peak, tile_bytes: limit } = figures;
  const flops = sum(operations.map((op) => op.flops)) * figures.replicas;
  const split = ACTIVITIES.map((_, i) => sum(ipus.map((ipu) => ipu.shares[i])) / ipus.length);
  return [
    figure("Fullest tile", bytesText(peak), [
      bar([[peak / limit, figures.fits ? "good" : "bad"]]),
      `${percentText(peak / limit)} of ${bytesText(limit)}`,
    ]),
    figure("Modelled latency", secondsText(modelled.latency_seconds), "until the first batch is done"),
    figure("Modelled throughput", [rateText(modelled.batches_per_second), el("small", " batches/s")],
      flops > 0 && metricText(flops / modelled.step_seconds, "FLOP/s")),
    figure("Modelled step", secondsText(modelled.step_seconds),
      [splitBar("Mean over the IPUs", split), counted(modelled.step_cycles, "cycle")]),
    hasRun && figure("Emulator's wall time", secondsText(figures.wall.step_seconds.at(-1)),
      `a step; ${secondsText(figures.wall.compile_seconds)} to compile`),
  ];
}

function verdictSection(step) {
  const { figures, target } = step;
  const busiest = highest(step.ipus, (ipu) => ipu.busyShare);
  const bottleneck = bottleneckSentence(step, busiest);
  return headline({
    title: step.title || "Report",
    facts: [
      counted(step.ipus.length, `${figures.target} IPU`),
      `${counted(target.tiles, "tile")} at ${target.clock_ghz} GHz`,
      figures.replicas > 1 && counted(figures.replicas, "replica"),
      `${counted(figures.batches, "batch")} a step`,
      figures.pipelined && "pipelined",
      step.hasRun
        ? `run by the ${figures.executor} executor on ${figures.transport.replace("mpi", "MPI")}`
        : "estimated without a run",
    ],
    isGood: figures.fits,
    badge: figures.fits ? "Fits" : "Does not fit",
    sentences: [
      figures.fits ? bottleneck : memorySentence(step),
      step.note,
      figures.fits ? idleSentence(step, busiest) : ["Times are as if it did fit. ", bottleneck],
      figures.modelled.control_flow_assumed &&
        "Each loop is taken to run once, and each branch to take its default.",
    ],
    figures: verdictFigures(step),
  });
}
