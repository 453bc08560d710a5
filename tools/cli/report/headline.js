// What was gained. Each figure is taken over the layers that have all it needs, and says so if that is not all.

// Medians do not add up exactly. A gap of more than this share shows in the figures, and needs a word.
const NOTICEABLE = 0.01;
const disagree = (a, b, gap = NOTICEABLE) => a > 0 && b > 0 && Math.abs(a / b - 1) > gap;

function card(id, title, kind, figure, ...lines) {
  return html(
    "div",
    { id, class: "card" },
    html("h2", {}, title),
    html("p", { class: `figure ${kind}` }, figure),
    lines.filter(Boolean).map((line) => note(line)),
  );
}

function coverage(some, all, what) {
  if (some.length === all.length) return null;
  return `Only the ${countText(some.length)} of ${counted(all.length, "layer")} with ${what}.`;
}

function timeCard({ layers, timed, total, seconds: pass, isKernel, models }) {
  const title = isKernel ? "Best time" : pass ? "One pass of the listed layers" : "Time of the listed layers";
  if (timed.length === 0) return card("total", title, "unknown", "Not measured");
  if (isKernel) return card("total", title, "", timeText(total), breakable(layers[0].tag));
  const runs = sum(timed, (layer) => layer.count);
  return card(
    "total",
    title,
    "",
    timeText(pass ?? total),
    `${counted(timed.length, "layer")}, ${counted(runs, "run")} in all.`,
    layers.some((layer) => layer.range) && "Each size of a range counts as a layer, so this is the sum over those sizes.",
    models.length > 0 && "This is not the model's latency, which includes the nodes left out.",
    disagree(pass, total) && `The rows add up to ${timeText(total)}: noise makes them and this total disagree.`,
    coverage(timed, layers, "a time"),
  );
}

function lossesText(layers, rival) {
  const losses = layers.filter(rival.wins);
  if (losses.length === 0) return "Slower on no layer.";
  const worst = losses.reduce((a, b) => (rival.speedUp(b) < rival.speedUp(a) ? b : a));
  const count = html("span", { class: "loss" }, `Slower on ${counted(losses.length, "layer")}`);
  return [count, `, down to ${speedUpText(rival.speedUp(worst))} on `, layerLink(worst), "."];
}

function verdictOf(speedUp) {
  if (isGain(speedUp)) return ["gain", `${speedUpText(speedUp)} faster`];
  return isLoss(speedUp) ? ["loss", `${speedUpText(1 / speedUp)} slower`] : ["", "Level"];
}

function rivalCard(report, rival) {
  const { layers, isKernel } = report;
  const title = `Against ${rival.title}`;
  const both = layers.filter((layer) => rival.speedUp(layer) !== null);
  const lack = isKernel && !layers[0].heuristic_tag ? "--baseline names one." : "This needs both times.";
  if (both.length === 0) return card(rival.kind, title, "unknown", "Not compared", lack);
  const rows = [sum(both, (layer) => layer.total), sum(both, (layer) => rival.seconds(layer) * layer.count)];
  const [own, theirs] = report.seconds && rival.seconds(report) ? [report.seconds, rival.seconds(report)] : rows;
  const same = isKernel ? 0 : both.filter(rival.samePlan).length;
  return card(
    rival.kind,
    title,
    ...verdictOf(theirs / own),
    [`${timeText(own)} against ${timeText(theirs)}.`, same > 0 && ` The same plan on ${counted(same, "layer")}.`],
    disagree(theirs / own, rows[1] / rows[0], 2 * NOTICEABLE) &&
      `The rows give ${verdictOf(rows[1] / rows[0])[1].toLowerCase()}: noise makes them and the passes disagree.`,
    coverage(both, layers, "both times"),
    !isKernel && lossesText(both, rival),
  );
}

function noVendorCard() {
  return card("vendor", "Against a vendor", "unknown", "Not compared", "hone bench --against ENGINE times one.");
}

function shareText({ layers, share_of_peak: ofPass }) {
  const some = layers.filter((layer) => layer.share_of_peak > 0);
  if (some.length === 0) return null;
  const share = ofPass ?? sum(some, (layer) => layer.share_of_peak * layer.total) / sum(some, (layer) => layer.total);
  const scope = ` on the ${countText(some.length)} of ${counted(layers.length, "layer")} that it bounds`;
  return `${percentText(share)} of the measured f32 peak${some.length < layers.length ? scope : ""}.`;
}

function rateCard(report) {
  const { layers, seconds: pass } = report;
  const rated = layers.filter((layer) => layer.rate !== null);
  if (rated.length === 0) return null;
  const rate = sum(rated, (layer) => layer.flops * layer.count) / (pass ?? sum(rated, (layer) => layer.total));
  return card(
    "rate",
    "Rate",
    "",
    `${gigaText(rate)} GFLOP/s`,
    "By the multiply-adds of the textbook method.",
    shareText(report),
    coverage(rated, layers, "a rate"),
  );
}

// What picking a working configuration blindly would have cost.
function medianCard({ layers: [{ candidates, seconds }] }) {
  const times = candidates.map(validSeconds).filter(Boolean).sort((a, b) => a - b);
  if (times.length < 2) return null;
  const median = quantile(times, 0.5);
  const text = `Those that worked took from ${timeText(times[0])} to ${timeText(times.at(-1))}.`;
  return card("median", "Against the median tried", ...verdictOf(median / seconds), text);
}

function candidatesCard({ layers: [{ candidates }], space, strategy }) {
  const scope = `Of ${space}, by ${strategy} search.`;
  return card("tried", "Tried", "", countText(candidates.length), scope, outcomesText(candidates));
}

function headline(report) {
  return html(
    "div",
    { id: "headline" },
    timeCard(report),
    report.rivals.map((rival) => rivalCard(report, rival)),
    report.isKernel
      ? [medianCard(report), candidatesCard(report)]
      : [!report.against && noVendorCard(), rateCard(report)],
  );
}
