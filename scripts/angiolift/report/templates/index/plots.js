// Each artery over the cohort: left against right, or along one axis for an artery of the midline.
const [LOW, HIGH, MARGIN] = [58, 270, 46]; // pixels along an axis, and where a missing value is put
const SIZE = 280;
const isKnown = (value) => value !== null;

function add(parent, tag, attributes = {}, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return parent.appendChild(element);
}

function axisOf(values) {
  const [least, most] = [Math.min, Math.max].map((end) => values.reduce((a, b) => end(a, b)));
  const rough = (most - least || most || 1) / 4;
  const step = [1, 2, 5, 10].map((n) => n * 10 ** Math.floor(Math.log10(rough))).find((size) => size >= rough);
  const [first, last] = [Math.floor(least / step), Math.floor(most / step) + 1];
  return {
    ticks: Array.from({ length: last - first + 1 }, (_, n) => Number(((first + n) * step).toPrecision(6))),
    at: (value) => (isKnown(value) ? LOW + ((HIGH - LOW) * (value / step - first)) / (last - first) : MARGIN),
  };
}

function describe(side, values) {
  const sorted = values.filter(isKnown).sort((a, b) => a - b);
  if (!sorted.length) return `${side}not measured`;
  const median = (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
  return `${side}median ${Number(median.toPrecision(3))} (n\u00a0=\u00a0${sorted.length})`;
}

function drawFrame(svg, axis, paired) {
  const [top, bottom] = [SIZE - HIGH, SIZE - LOW];
  if (paired) {
    add(svg, "path", {
      d: `M${MARGIN} ${top}V${SIZE - MARGIN}H${HIGH}`,
      stroke: "#eef1f4",
      "stroke-width": 12,
      fill: "none",
    });
    add(svg, "path", { d: `M${LOW} ${bottom}L${HIGH} ${top}`, stroke: "#aab5bf", "stroke-dasharray": "4 3" });
    add(svg, "text", { x: (LOW + HIGH) / 2, y: SIZE - 8, "text-anchor": "middle" }, "Right");
    add(svg, "text", { transform: `translate(4 ${(top + bottom) / 2}) rotate(-90)`, "text-anchor": "middle" }, "Left");
  }
  for (const tick of axis.ticks) {
    const at = axis.at(tick);
    add(svg, "path", {
      d: `M${LOW} ${SIZE - at}H${HIGH}${paired ? `M${at} ${top}V${bottom}` : ""}`,
      stroke: "#dde3e9",
    });
    add(svg, "text", { x: MARGIN - 8, y: SIZE - at + 4, "text-anchor": "end" }, tick);
    if (paired) add(svg, "text", { x: at, y: SIZE - MARGIN + 20, "text-anchor": "middle" }, tick);
  }
}

function figureOf(plot, scans, measure) {
  const paired = !plot.middle;
  const sides = paired ? { "left ": plot.left, "right ": plot.right } : { "": plot.middle };
  const columns = Object.values(sides).map((side) => scans.map((scan) => side[measure][scan.number]));
  const names = Object.keys(sides);
  const figure = Object.assign(document.createElement("figure"), { className: "card" });
  const summary = names.map((name, n) => describe(name, columns[n])).join("; ");
  figure.append(
    Object.assign(document.createElement("h3"), { textContent: plot.title }),
    Object.assign(document.createElement("p"), { className: "soft", textContent: summary }),
  );
  const known = columns.flat().filter(isKnown);
  if (!known.length) return figure;

  const svg = add(figure, "svg", { viewBox: `0 0 ${SIZE} ${SIZE}` });
  const axis = axisOf(known);
  drawFrame(svg, axis, paired);
  // The worst are drawn last, so that no other point covers them.
  for (const n of [...scans.keys()].sort((a, b) => scans[b].number - scans[a].number)) {
    const [scan, values] = [scans[n], columns.map((column) => column[n])];
    if (!values.some(isKnown)) continue;
    const scattered = LOW + (HIGH - LOW) * (0.2 + 0.6 * ((scan.number * 0.618) % 1));
    const link = add(svg, "a", { href: scan.page });
    add(link, "title", {}, `${scan.name}: ${values.map((value, side) => names[side] + (value ?? "none")).join(", ")}`);
    const place = { cx: paired ? axis.at(values[1]) : scattered, cy: SIZE - axis.at(values[0]) };
    add(link, "circle", { ...place, r: scans.length > 300 ? 2 : 4, class: scan.row.className });
  }
  return figure;
}

export function drawPlots(container, plots, scans, measure) {
  container.replaceChildren(...plots.map((plot) => figureOf(plot, scans, measure)));
}
