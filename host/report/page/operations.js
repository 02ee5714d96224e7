// The table of ops.
"use strict";

function operationsSection(step) {
  const longest = most(step.operations.map((op) => op.cycles)) || 1;
  const cyclesCell = (cycles, op) => {
    const parts = ["compute", "exchange", "sync"].map((name) => [op[name] / longest, name]);
    return withTip(el("span.meter", el("span", countText(cycles)), bar(parts)), () => ({
      title: op.name,
      rows: parts.map(([, name]) => [name, counted(op[name], "cycle"), name]),
    }));
  };
  const table = new Table(
    [
      { title: "Op", isText: true, isWide: true, value: (op) => op.name, show: nameText },
      { title: "Type", isText: true, value: (op) => op.type },
      { title: "IPU", value: (op) => op.ipu, show: (ipu) => (ipu < 0 ? "several" : String(ipu)) },
      {
        title: "Cycles",
        hasBar: true,
        hint: "Compute, exchange and sync",
        value: (op) => op.cycles,
        show: cyclesCell,
      },
      { title: "FLOPs", value: (op) => op.flops || null, show: (flops) => metricText(flops) },
      { title: "Tiles", hint: "Tiles used by its widest step", value: (op) => op.tiles || null },
      {
        title: "Utilisation",
        hasBar: true,
        hint: "Its FLOPs against the peak of the whole IPU over the same cycles",
        value: (op) => op.utilisation,
        show: (share) => meter(share, "needed", percentText(share)),
      },
    ],
    step.operations,
    { sortBy: "Cycles", pageSize: 20 },
  );

  const search = el("input", {
    type: "search",
    placeholder: "Name or type",
    ariaLabel: "Filter",
    oninput: filter,
  });
  const ipuChooser = chooser(
    "IPU",
    ["All IPUs", ...range(step.memory.length).map(placeText)],
    filter,
  );
  function filter() {
    const wanted = search.value.toLowerCase();
    const ipu = ipuChooser.selectedIndex - 1;
    table.setRows(
      step.operations.filter(
        (op) =>
          (ipu < 0 || op.ipu < 0 || op.ipu === ipu) &&
          `${op.name} ${op.type}`.toLowerCase().includes(wanted),
      ),
    );
  }
  addEventListener("listops", ({ detail: ipu }) => {
    ipuChooser.selectedIndex = ipu + 1;
    filter();
  });
  return section(
    "Operations",
    "Totals for one replica over the step. A view or a fused op has no cycles of its own.",
    card(
      counted(step.operations.length, "op"),
      toolbar(search, step.memory.length > 1 && ipuChooser),
      table.element,
    ),
  );
}
