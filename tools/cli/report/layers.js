// All layers side by side: where the time goes, and the table.

const CHARTED_LAYERS = 10;

function timeByLayer(report) {
  const { timed, total } = report;
  if (timed.length === 0) return section("times", "Time by layer", note("No layer has a measured time."));
  const charted = timed.slice(0, CHARTED_LAYERS);
  const rest = timed.slice(CHARTED_LAYERS);
  const rivals = report.rivals.filter((rival) => charted.some((layer) => rival.seconds(layer) > 0));
  const series = [{ kind: "own", name: "hone", seconds: (layer) => layer.seconds }, ...rivals];
  const longest = most(charted.flatMap((layer) => series.map((each) => (each.seconds(layer) ?? 0) * layer.count)));
  const barOf = (layer, { kind, name, seconds }) => {
    const time = seconds(layer) * layer.count;
    return time > 0 && bar(kind, time / longest, `${name}: ${timeText(time)}`);
  };
  const row = (layer) =>
    html(
      "li",
      {},
      layerLink(layer),
      html("span", { class: "bars" }, series.map((each) => barOf(layer, each))),
      html("span", { class: "number" }, timeText(layer.total)),
      html("span", { class: "number note" }, percentText(layer.total / total)),
    );
  const restShare = percentText(sum(rest, (layer) => layer.total) / total);
  return section(
    "times",
    "Time by layer",
    legend(series.map(({ kind, name }) => [kind, name])),
    html("ol", { class: "ranking" }, charted.map(row)),
    note(
      "A layer's time multiplied by its count. ",
      rest.length > 0 && `Not drawn: ${counted(rest.length, "shorter layer")}, with ${restShare} of the time.`,
    ),
  );
}

function speedUpCell(rival, layer) {
  const same = rival.samePlan(layer);
  const look = { class: same ? "unknown" : rival.wins(layer) ? "loss" : null, title: same ? "The same plan" : null };
  return html("span", look, speedUpText(rival.speedUp(layer)));
}

function layerTable({ layers, total, rivals }) {
  const descending = true;
  const rivalColumn = (rival) =>
    numberColumn(`vs ${rival.name}`, rival.speedUp, speedUpText, { cell: (layer) => speedUpCell(rival, layer) });
  const columns = [
    numberColumn("#", (layer) => layer.number, String),
    { title: "Layer", kind: "name", value: (layer) => layer.label, cell: layerLink },
    numberColumn("Share", (layer) => ratio(layer.total, total), percentText, { descending, initial: true }),
    numberColumn("Time", (layer) => layer.seconds, timeText, { descending }),
    ...rivals.map(rivalColumn),
    numberColumn("Count", (layer) => layer.count, countText, { descending }),
    numberColumn("GFLOP/s", (layer) => layer.rate, gigaText, { descending }),
    { title: "Source", value: (layer) => layer.source },
    tagColumn("Plan"),
  ];
  return section(
    "layers",
    "Layers",
    note(
      "Time is for one run; share includes the count. Below 1×, hone is slower; grey is the same plan on both sides. ",
      "A name leads to its candidates.",
    ),
    sortableTable("layers", columns, layers),
  );
}
