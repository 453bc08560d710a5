// A table that sorts and filters all its rows but draws only some, since a search can have tens of thousands.

const FIRST_ROWS = 30;
const MORE_ROWS = 500;

// Unknown values come last in both directions.
function sortedRows(rows, column, direction) {
  const collator = new Intl.Collator("en", { numeric: true });
  const compare = column.numeric ? (a, b) => a - b : collator.compare;
  return rows
    .map((row) => [column.value(row) ?? null, row])
    .sort(([a], [b]) => (a === null || b === null ? (a === null) - (b === null) : direction * compare(a, b)))
    .map(([, row]) => row);
}

// A column is {title, value(row), cell(row)?, numeric?, kind?, descending?, initial?}; `value` is what it sorts by.
function sortableTable(label, allColumns, rows, rowKind = () => null) {
  const isKnown = (value) => (value ?? "") !== "";
  const columns = allColumns.filter((column) => rows.some((row) => isKnown(column.value(row))));
  const kindOf = (column) => column.kind ?? (column.numeric ? "number" : null);
  const body = html("tbody");
  const shownText = html("span", { class: "note", role: "status" });
  const more = html("button", { class: "action more", click: () => draw(body.rows.length + MORE_ROWS) }, "Show more");
  const filter = html("input", { type: "search", placeholder: "Filter", "aria-label": `Filter ${label}` });
  const headings = columns.map((column) =>
    html("th", { scope: "col", class: kindOf(column) }, html("button", { click: () => sortBy(column) }, column.title)),
  );
  let sorted, sortColumn, direction;

  function sortBy(column) {
    direction = column === sortColumn ? -direction : column.descending ? -1 : 1;
    sortColumn = column;
    sorted = sortedRows(rows, column, direction);
    for (const heading of headings) heading.removeAttribute("aria-sort");
    headings[columns.indexOf(column)].setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
    draw(Math.max(FIRST_ROWS, body.rows.length));
  }

  function matches(row) {
    const text = columns.map((column) => (column.numeric ? "" : column.value(row))).join(" ");
    return text.toLowerCase().includes(filter.value.toLowerCase());
  }

  function draw(limit) {
    const kept = filter.value ? sorted.filter(matches) : sorted;
    const cell = (row, column) => html("td", { class: kindOf(column) }, (column.cell ?? column.value)(row));
    const line = (row) => html("tr", { class: rowKind(row) }, columns.map((column) => cell(row, column)));
    setChildren(body, kept.slice(0, limit).map(line));
    shownText.textContent = `${countText(body.rows.length)} of ${counted(kept.length, "row")}`;
    more.hidden = kept.length <= limit;
  }

  filter.addEventListener("input", () => draw(FIRST_ROWS));
  sortBy(columns.find((column) => column.initial) ?? columns[0]);
  return [
    html(
      "div",
      { class: "scrolls", role: "region", "aria-label": label, tabindex: 0 },
      html("table", {}, html("thead", {}, html("tr", {}, headings)), body),
    ),
    rows.length > FIRST_ROWS && html("div", { class: "controls" }, filter, more, shownText),
  ];
}

// Tags have no blanks, so they are given places to wrap.
const breakable = (tag) => tag.split(/(?<=[,:])/).map((part) => [part, html("wbr")]);

function tagColumn(title) {
  return { title, kind: "tag", value: ({ tag }) => tag, cell: ({ tag }) => breakable(tag) };
}

function numberColumn(title, value, text, settings = {}) {
  return { title, value, cell: (row) => text(value(row) ?? null), numeric: true, ...settings };
}
