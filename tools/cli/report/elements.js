// Making elements. Children that are strings become text nodes, so nothing from the data is ever parsed as markup.

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value !== null) node.setAttribute(name, value);
  }
  setChildren(node, children);
  return node;
}

// Absent children are left out, so that a caller can write `condition && child`.
function setChildren(node, ...children) {
  node.replaceChildren();
  for (const child of children.flat(Infinity)) if (child) node.append(child);
}

function html(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function section(id, title, ...children) {
  return html("section", { id }, html("h2", {}, title), children);
}

function note(...children) {
  return html("p", { class: "note" }, children);
}

// Each entry is [the class that gives its colour, its text].
function legend(entries) {
  const keys = entries.filter(Boolean).map(([kind, text]) => html("li", {}, html("i", { class: kind }), text));
  return html("ul", { class: "legend" }, keys);
}

function bar(kind, fraction, title = null) {
  return html("span", { class: `bar ${kind}`, style: `width: ${100 * fraction}%`, title });
}
