// How a search went: the best time against the number of evaluations.

const NEAR_BEST = 1.05;

function searchProgress(layer, baseline) {
  const evaluated = layer.candidates.filter(wasEvaluated);
  const points = evaluated
    .map((candidate, i) => ({ tag: candidate.tag, evaluation: i + 1, seconds: validSeconds(candidate) }))
    .filter(({ seconds }) => seconds !== null);
  if (points.length < 2) return null;
  const records = [];
  for (const point of points) if (records.length === 0 || point.seconds < records.at(-1).seconds) records.push(point);
  const best = records.at(-1);
  // From the same race as the dots; a pass of `hone bench` is timed otherwise.
  const baselineSeconds = points.find(({ tag }) => tag === layer.heuristic_tag)?.seconds;
  const near = records.find(({ seconds }) => seconds <= NEAR_BEST * best.seconds);
  const x = countScale(evaluated.length);
  const y = logScale([...points.map(({ seconds }) => seconds), baselineSeconds].filter(Boolean), 1.2);
  const plot = new Plot(
    "The best time so far against the number of evaluations",
    { ...x, title: "evaluations", text: countText },
    { ...y, title: "time", text: (seconds) => timeText(seconds, tickText) },
  );
  const position = ({ evaluation, seconds }) => [evaluation, seconds];
  const draw = (point, look) => plot.dot(position(point), `${point.tag}\n${timeText(point.seconds)}`, look);
  for (const point of distinctOnPlot(points, x, y, position)) draw(point, { class: "trial", r: 2.5 });
  if (baselineSeconds) plot.line("baseline", [x.low, baselineSeconds], [x.high, baselineSeconds]);
  // Thinned from the end, so that the best one stays.
  const steps = distinctOnPlot(records.reverse(), x, y, position).reverse();
  steps.forEach((record, i) => {
    const next = steps[i + 1];
    const corner = [next?.evaluation ?? x.high, record.seconds];
    plot.line("own", position(record), corner);
    if (next) plot.line("own", corner, position(next));
    draw(record, { class: "own record", r: 3.5 });
  });
  return html(
    "div",
    { id: "search" },
    html("h3", {}, "Best time against evaluations"),
    legend([["own", "best so far"], ["trial round", "candidate"], baselineSeconds && ["baseline", baseline.name]]),
    plot.element,
    note(
      `The shortest time came at evaluation ${countText(best.evaluation)} of ${countText(evaluated.length)}`,
      near !== best && `, and one within 5% of it at ${countText(near.evaluation)}`,
      ".",
    ),
  );
}
