// Axes and marks. Positions are percentages, so a plot fills any width while its text keeps its size.

const MOST_TICKS = 6;

// A scale has `at`, which maps a value to 0..1, and `ticks`.
function logScale(values, margin) {
  const low = least(values) / margin;
  const high = most(values) * margin;
  const ticksAt = (multiples) => {
    const ticks = [];
    for (let power = Math.floor(Math.log10(low)); 10 ** power <= high; ++power)
      ticks.push(...multiples.map((multiple) => multiple * 10 ** power));
    return ticks.filter((tick) => tick >= low && tick <= high);
  };
  const choices = [[1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8], [1, 1.5, 2, 3, 5, 7], [1, 2, 5], [1, 3]].map(ticksAt);
  const decades = ticksAt([1]);
  const ticks =
    choices.find((choice) => choice.length <= MOST_TICKS) ??
    decades.filter((_, i) => i % Math.ceil(decades.length / MOST_TICKS) === 0);
  return { low, high, ticks, at: (value) => Math.log(value / low) / Math.log(high / low) };
}

function countScale(high) {
  const decade = 10 ** Math.floor(Math.log10(Math.max(1, high / MOST_TICKS)));
  const step = [1, 2, 5, 10].map((multiple) => multiple * decade).find((size) => high / size <= MOST_TICKS);
  const ticks = Array.from({ length: Math.floor(high / step) + 1 }, (_, i) => i * step);
  return { low: 0, high, ticks, at: (value) => value / high };
}

class Plot {
  // An axis is a scale with a `title`, and with `text` for its ticks.
  constructor(description, x, y) {
    this.left = (value) => `${(100 * x.at(value)).toFixed(2)}%`;
    this.top = (value) => `${(100 - 100 * y.at(value)).toFixed(2)}%`;
    this.area = svg("svg", { role: "img", "aria-label": description });
    this.element = html("div", { class: "plot" }, this.area);
    const label = (place, text) => this.area.append(svg("text", place, text));
    for (const tick of x.ticks) {
      this.line("grid", [tick, y.low], [tick, y.high]);
      label({ x: this.left(tick), y: "100%", dy: 16, "text-anchor": "middle" }, x.text(tick));
    }
    for (const tick of y.ticks) {
      this.line("grid", [x.low, tick], [x.high, tick]);
      label({ x: -6, y: this.top(tick), dy: 4, "text-anchor": "end" }, y.text(tick));
    }
    this.line("axis", [x.low, y.low], [x.high, y.low]);
    label({ x: "50%", y: "100%", dy: 34, "text-anchor": "middle" }, x.title);
    label({ x: -6, y: -10, "text-anchor": "end" }, y.title);
  }

  line(kind, [x1, y1], [x2, y2]) {
    const ends = { x1: this.left(x1), y1: this.top(y1), x2: this.left(x2), y2: this.top(y2) };
    this.area.append(svg("line", { class: kind, ...ends }));
  }

  dot([x, y], title, attributes) {
    this.area.append(svg("circle", { cx: this.left(x), cy: this.top(y), ...attributes }, svg("title", {}, title)));
  }
}

// Of the items that would cover each other, the first. It bounds the number of dots however long the list.
function distinctOnPlot(items, x, y, position) {
  const cells = new Map();
  for (const item of items) {
    const [across, up] = position(item);
    const cell = `${Math.round(200 * x.at(across))} ${Math.round(70 * y.at(up))}`;
    if (!cells.has(cell)) cells.set(cell, item);
  }
  return [...cells.values()];
}
