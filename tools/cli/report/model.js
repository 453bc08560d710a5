// What became of a model's nodes, so that its layers are not taken for all of it.

const MOST_OPERATORS = 40;
const MOST_REMARKS = 20;

// The texts of the first items, and then how many more there are.
function firstOf(items, limit, text) {
  const rest = items.length > limit ? [`and ${countText(items.length - limit)} more`] : [];
  return [...items.slice(0, limit).map(text), ...rest];
}

function modelSection({ source, layers, folded, dropped, others, remarks }) {
  const otherNodes = sum(others, (each) => each.nodes);
  const leftOut = dropped + otherNodes;
  const frequent = [...others].sort((a, b) => b.nodes - a.nodes);
  const operators = firstOf(frequent, MOST_OPERATORS, ({ op, nodes }) => `${countText(nodes)} ${op}`);
  const remarkText = ({ first, nodes, text }) =>
    `${first}${nodes > 1 ? ` and ${countText(nodes - 1)} more` : ""}: ${text}`;
  return html(
    "section",
    { class: "model" },
    html("h2", {}, `The nodes of ${source}`),
    html(
      "p",
      {},
      `${counted(layers + folded + leftOut, "node")}: ${counted(layers, "layer")}, `,
      `${countText(folded)} folded into them, ${countText(leftOut)} left out. `,
      "No time on this page includes a node that was left out.",
    ),
    otherNodes > 0 && note(`Left out as no convolution or product: ${operators.join(", ")}.`),
    dropped > 0 && html("p", { class: "loss" }, `${counted(dropped, "node")} left out may convolve or multiply.`),
    firstOf(remarks, MOST_REMARKS, remarkText).map((text) => note(text)),
  );
}
