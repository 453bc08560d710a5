// Each layer's rate against its arithmetic intensity, under what the device was measured to do.

const ENGINE_COLOURS = 5;

function drawRoof(plot, x, y, peak, bandwidth) {
  const ridge = peak && bandwidth ? peak / bandwidth : null;
  if (peak) plot.line("roof", [ridge ?? x.low, peak], [x.high, peak]);
  if (!bandwidth) return;
  const [from, to] = [Math.max(x.low, y.low / bandwidth), ridge ?? x.high];
  plot.line("roof", [from, from * bandwidth], [to, to * bandwidth]);
}

function roofline({ layers, timed, peak_flops: peak, peak_source: peakSource, bandwidth }) {
  const placed = timed.filter((layer) => layer.rate !== null && layer.intensity !== null);
  if (placed.length === 0) return section("roofline", "Roofline", note("No layer has a time, flops and bytes."));
  const ridge = ratio(peak, bandwidth);
  const x = logScale([...placed.map((layer) => layer.intensity), ridge, ridge / 2].filter(Boolean), 1.6);
  const roofTop = peak || bandwidth * x.high;
  // The roof is that of the textbook method in f32. A layer that does less work has no place above it.
  const isPinned = (layer) => peak > 0 && layer.rate > peak;
  const height = (layer) => (isPinned(layer) ? peak : layer.rate);
  const y = logScale([...placed.map(height), roofTop, roofTop / 4].filter(Boolean), 1.3);
  const plot = new Plot(
    "The rate of each layer against its arithmetic intensity",
    { ...x, title: "FLOP per byte", text: tickText },
    { ...y, title: "GFLOP/s", text: (rate) => tickText(rate / 1e9) },
  );
  drawRoof(plot, x, y, peak, bandwidth);
  const position = (layer) => [layer.intensity, height(layer)];
  const engines = [...new Set(placed.map((layer) => layer.engine))];
  const colour = (engine) => `engine-${Math.min(engines.indexOf(engine), ENGINE_COLOURS - 1)}`;
  // The longest come first, so that small dots lie on top of large ones.
  for (const layer of distinctOnPlot(placed, x, y, position)) {
    const title = `${layer.label}\n${gigaText(layer.rate)} GFLOP/s, ${digits(layer.intensity)} FLOP per byte`;
    const r = Math.max(3, 10 * Math.sqrt(layer.total / placed[0].total));
    const kind = `layer ${colour(layer.engine)}${isPinned(layer) ? " pinned" : ""}`;
    plot.dot(position(layer), title, { class: kind, r, click: () => goToLayer(layer) });
  }
  const roofs = [peak && `f32 peak ${gigaText(peak)} GFLOP/s`, bandwidth && `bandwidth ${gigaText(bandwidth)} GB/s`];
  return section(
    "roofline",
    "Roofline",
    legend([
      ...engines.map((engine) => [`round ${colour(engine)}`, engine]),
      (peak || bandwidth) && ["roof", roofs.filter(Boolean).join(", ")],
    ]),
    plot.element,
    note(
      "A dot's area is its layer's time. Tensors that stay in a cache can lift it above the slope. ",
      placed.some(isPinned) &&
        "A ring is drawn at the height of the peak, which does not bound its layer: its rate counts the textbook " +
          "method in f32, and it does less work than that, as Winograd and narrow types do. ",
      peakSource === "layer" &&
        "The peak is a layer's rate: the loop that measures it ran slower, as it does on a busy machine. ",
      !peak && "The peak was not measured. ",
      !bandwidth && "The bandwidth was not measured. ",
      coverage(placed, layers, "a time, flops and bytes"),
    ),
  );
}
