// The candidates of one layer, and why some failed.

const LISTED_CAUSES = 6;

const statusText = (status) => status.replace("_", " ");
const wasEvaluated = ({ status, stored }) => status !== "skipped" && !stored;
const hasFailed = ({ status }) => status !== "ok" && status !== "skipped";
// A wrong result may have a time, but it must not look like a contender.
const validSeconds = ({ status, seconds }) => (status === "ok" && seconds > 0 ? seconds : null);

// Pairs of a key and the number of items that have it, the commonest first.
function tally(items, key) {
  const counts = new Map();
  for (const item of items) counts.set(key(item), (counts.get(key(item)) ?? 0) + 1);
  return [...counts].sort((a, b) => b[1] - a[1]);
}

function outcomesText(candidates) {
  const counts = tally(candidates, ({ status }) => statusText(status));
  return counts.map(([status, count]) => `${countText(count)} ${status}`).join(", ");
}

function failureCauses(candidates) {
  const causeOf = ({ status, cause }) => [statusText(status), cause].filter(Boolean).join(": ");
  const causes = tally(candidates.filter(hasFailed), causeOf);
  if (causes.length === 0) return null;
  const item = ([cause, count]) => html("li", {}, html("b", { class: "loss" }, `${countText(count)} × `), cause);
  const unlisted = causes.length - LISTED_CAUSES;
  return [
    html("h3", {}, "Causes of failure"),
    html("ul", { id: "causes" }, causes.slice(0, LISTED_CAUSES).map(item)),
    unlisted > 0 && note(`The table has ${counted(unlisted, "more cause")}.`),
  ];
}

// A bar for the candidate's speed, and across it a line for its spread.
function speedBar(candidate, best) {
  const seconds = validSeconds(candidate);
  if (seconds === null) return null;
  const ROOM = 1.1; // For the line of the best.
  const at = (time) => Math.min(1, best / time / ROOM);
  const { samples, quartiles } = candidate;
  if (!quartiles) return html("span", { class: "speed" }, bar("own", at(seconds)));
  const [fast, slow] = quartiles.map((share) => 100 * at(share * seconds));
  const title = `${counted(samples.length, "sample")}, ${timeText(least(samples))} to ${timeText(most(samples))}`;
  const whisker = html("span", { class: "whisker", style: `left: ${slow}%; right: ${100 - fast}%` });
  return html("span", { class: "speed", title }, bar("own", at(seconds)), whisker);
}

// As shares of the median. The range would tell only of the one sample that something disturbed.
function quartilesOf(samples) {
  if (samples.length < 2) return null;
  const sorted = [...samples].sort((a, b) => a - b);
  const median = quantile(sorted, 0.5);
  return median > 0 ? [quantile(sorted, 0.25) / median, quantile(sorted, 0.75) / median] : null;
}

const spreadOf = ({ quartiles }) => quartiles && quartiles[1] - quartiles[0];

function messageCell({ cause, message }) {
  if (cause === message.trim()) return cause;
  return html("details", {}, html("summary", {}, cause), html("pre", {}, message));
}

function candidateTable(layer, noun, baseline) {
  let evaluations = 0; // Numbered as in the plot of the search.
  const rows = layer.candidates.map((each) => ({
    ...each,
    number: wasEvaluated(each) ? ++evaluations : null,
    quartiles: quartilesOf(each.samples),
  }));
  const best = least(rows.map(validSeconds).filter(Boolean));
  const isChosen = (row) => row.status === "ok" && row.tag === layer.tag;
  const standing = (row) => {
    const roles = [row.status !== "ok" && statusText(row.status), isChosen(row) && "chosen"];
    return [...roles, row.tag === layer.heuristic_tag && baseline.name].filter(Boolean).join(", ") || "ok";
  };
  const statusCell = (row) => html("span", { class: hasFailed(row) ? "loss" : null }, standing(row));
  const speed = (row) => ratio(best, validSeconds(row));
  const descending = true;
  const columns = [
    numberColumn("#", (row) => row.number, countText),
    tagColumn(noun),
    numberColumn("Time", validSeconds, timeText, { initial: true }),
    { title: "Status", value: standing, cell: statusCell },
    { title: "Speed", kind: "bars", numeric: true, descending, value: speed, cell: (row) => speedBar(row, best) },
    numberColumn("Spread", spreadOf, percentText, { descending }),
    numberColumn("Samples", (row) => row.samples.length || null, countText, { descending }),
    numberColumn("Error", (row) => row.error, errorText, { descending }),
    numberColumn("Workspace", (row) => row.workspace, bytesText, { descending }),
    { title: "Message", kind: "message", value: (row) => row.message, cell: messageCell },
  ];
  return html(
    "div",
    { id: "candidates" },
    html("h3", {}, `${noun}s`),
    note(
      `${outcomesText(rows)}. `,
      rows.some((row) => row.quartiles) && "Spread is the width of the middle half of the samples. ",
      rows.some((row) => row.stored) && "Results from the store have no samples.",
    ),
    sortableTable(`${noun.toLowerCase()}s`, columns, rows, (row) => (isChosen(row) ? "chosen" : null)),
  );
}
