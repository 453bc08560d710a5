// Reads the data (see report.h) and lays out the page. The scripts share one scope, and may be joined in any order.

// `key` names the rival's time, in a layer and in the report.
function rivalOf(kind, name, title, key, samePlan = () => false) {
  const speedUp = (layer) => ratio(layer[key], layer.seconds);
  // A plan cannot lose to itself: that is noise.
  const wins = (layer) => isLoss(speedUp(layer)) && !samePlan(layer);
  return { kind, name, title, seconds: (timed) => timed[key], speedUp, samePlan, wins };
}

function readReport() {
  const report = JSON.parse(document.getElementById("report").textContent);
  const isKernel = report.command === "kernel";
  const layers = report.layers.map((layer, i) => ({
    ...layer,
    number: i + 1,
    label: layer.range ? `${layer.name || layer.range} at ${layer.size}` : layer.name || layer.problem,
    engine: layer.tag.split(":", 1)[0],
    total: layer.seconds > 0 ? layer.seconds * layer.count : null,
    rate: ratio(layer.flops, layer.seconds),
    intensity: ratio(layer.flops, layer.bytes),
  }));
  const ranked = [...layers].sort((a, b) => b.total - a.total);
  const timed = ranked.filter((layer) => layer.total !== null);
  const [name, title] = isKernel ? ["baseline", "the baseline"] : ["heuristic", "the heuristic plan"];
  const rivals = [rivalOf("heuristic", name, title, "heuristic_seconds", (layer) => layer.tag === layer.heuristic_tag)];
  if (report.against) rivals.push(rivalOf("vendor", report.against, report.against, "against_seconds"));
  const total = sum(timed, (layer) => layer.total);
  return { models: [], ...report, isKernel, layers, ranked, timed, rivals, total };
}

function subjectOf({ inputs }) {
  const MOST_NAMED = 2;
  const names = inputs.map((input) => (input === "-" ? "standard input" : input.split("/").at(-1)));
  return names.length > MOST_NAMED ? `${names[0]} and ${countText(names.length - 1)} more` : names.join(", ");
}

function interruption({ interrupted, unplanned }) {
  const rest = unplanned > 0 ? `, and ${counted(unplanned, "layer")} had no plan yet` : "";
  return interrupted && html("p", { id: "interrupted", class: "card loss" }, `The run was interrupted${rest}.`);
}

function shortfall({ interrupted, untuned }) {
  if (interrupted || !(untuned > 0)) return null;
  const text = `The budget ended with ${counted(untuned, "layer")} untuned.`;
  return html("p", { id: "untuned", class: "card loss" }, text);
}

function contents(report) {
  if (report.layers.length === 0) return note("The run ended before any layer had a result.");
  return [
    report.checked === false && html("p", { id: "unchecked", class: "card loss" }, `Beware: ${report.check}.`),
    headline(report),
    report.command === "tune" &&
      note("Each layer was timed by itself. hone bench times them as one pass, as a network runs them."),
    report.models.map(modelSection),
    !report.isKernel && [html("div", { class: "pair" }, timeByLayer(report), roofline(report)), layerTable(report)],
    detailSection(report),
  ];
}

document.addEventListener("DOMContentLoaded", () => {
  const report = readReport();
  const [command, subject] = [`hone ${report.command}`, subjectOf(report)];
  document.title = `${command} ${subject}`;
  const header = html(
    "header",
    {},
    html("h1", {}, command, " ", html("span", {}, subject)),
    report.selection && html("p", { id: "selection", class: "code" }, report.selection),
    note([report.device, `hone ${report.version}`, report.date].join(" · ")),
  );
  document.body.append(html("main", {}, header, interruption(report), shortfall(report), contents(report)));
});
