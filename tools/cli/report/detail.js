// One layer in detail. Only one is drawn at a time, so that a long list opens as quickly as a short one.

// The address names the layer, so that it can be passed on, and so that Back returns to where the reader was.
function goToLayer(layer) {
  location.hash = `layer-${layer.number}`;
  document.getElementById("detail").dispatchEvent(new CustomEvent("choose", { detail: layer }));
}

function layerLink(layer) {
  return html("button", { class: "link", title: layer.label, click: () => goToLayer(layer) }, layer.label);
}

function commandLine(line) {
  // Words stay whole where they can: a line that ends in a hyphen would look like another flag.
  const words = line.split(" ").map((word, i) => [i > 0 && " ", html("span", {}, word)]);
  const code = html("code", { class: "command" }, words);
  // Selecting works wherever the page lies; the clipboard's own interface needs a secure origin.
  const copy = () => {
    getSelection().selectAllChildren(code);
    document.execCommand("copy");
  };
  return html("div", { class: "copies" }, code, html("button", { class: "action", click: copy }, "Copy"));
}

function roofText({ peak_flops: peak, bandwidth }, { rate, intensity, share_of_peak: share, no_share: reason }) {
  if (reason) return `, counting the textbook method. It has no share of the f32 peak, as ${reason}`;
  if (!(share > 0)) return "";
  const ofPeak = `, ${percentText(share)} of the f32 peak`;
  const allowed = bandwidth * intensity;
  if (!(allowed > 0 && allowed < peak)) return ofPeak;
  if (rate > allowed) return `${ofPeak}, and more than the measured bandwidth of memory could feed`;
  return `${ofPeak} and ${percentText(rate / allowed)} of what the bandwidth allows`;
}

function layerFacts(report, layer) {
  const fact = (title, content, kind = null) =>
    content && [html("dt", {}, title), html("dd", { class: kind }, content)];
  const rivalFact = (rival) =>
    rival.seconds(layer) > 0 &&
    fact(`vs ${rival.name}`, [speedUpCell(rival, layer), `, against ${timeText(rival.seconds(layer))}`]);
  const runs = layer.count > 1 ? `, or ${timeText(layer.total)} for its ${counted(layer.count, "run")}` : "";
  return html(
    "dl",
    {},
    (layer.name || layer.range) && fact("Problem", layer.problem, "code"),
    fact("Range", layer.range, "code"),
    fact(report.isKernel ? "Configuration" : "Plan", layer.tag && breakable(layer.tag), "code"),
    fact("Time", layer.seconds > 0 ? timeText(layer.seconds) + runs : "not measured"),
    report.rivals.map(rivalFact),
    layer.rate && fact("Rate", `${gigaText(layer.rate)} GFLOP/s${roofText(report, layer)}`),
    report.checked && fact("Check", report.check),
    fact("Search again", commandLine(layer.reproduce)),
    layer.time_plan && fact("Time this plan", commandLine(layer.time_plan)),
  );
}

// Steps through the layers from the longest to the shortest.
function stepper({ ranked }, layer, show) {
  const place = ranked.indexOf(layer);
  const step = (id, text, to) => {
    const click = () => {
      show(to);
      document.getElementById(id).focus({ preventScroll: true });
    };
    return html("button", { id, class: "action", disabled: to ? null : "", click }, text);
  };
  return html(
    "div",
    { class: "controls" },
    step("longer", "‹ Longer", ranked[place - 1]),
    html("span", { class: "note" }, `${countText(place + 1)} of ${countText(ranked.length)}`),
    step("shorter", "Shorter ›", ranked[place + 1]),
  );
}

function layerDetail(report, layer, show) {
  const [baseline] = report.rivals;
  return [
    html("header", {}, html("h2", {}, layer.label), report.layers.length > 1 && stepper(report, layer, show)),
    html("div", { class: "pair" }, layerFacts(report, layer), searchProgress(layer, baseline)),
    failureCauses(layer.candidates),
    layer.candidates.length > 0
      ? candidateTable(layer, report.isKernel ? "Configuration" : "Candidate", baseline)
      : note("No candidate was measured."),
    report.seconds && layer.candidates.length > 0 && note("Candidates were timed alone, and the layer within the pass."),
  ];
}

function detailSection(report) {
  const panel = html("section", { id: "detail", tabindex: -1 });
  const addressed = () => report.layers[location.hash.match(/^#layer-(\d+)$/)?.[1] - 1];
  const show = (layer) => setChildren(panel, layerDetail(report, layer, show));
  const visit = (layer) => {
    show(layer);
    panel.focus({ preventScroll: true });
    panel.scrollIntoView();
  };
  panel.addEventListener("choose", (event) => visit(event.detail));
  for (const event of ["load", "hashchange"]) addEventListener(event, () => addressed() && visit(addressed()));
  show(report.ranked[0]);
  return panel;
}
