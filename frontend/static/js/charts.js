// Draws each `.chart` from the JSON inside it, when it comes near the screen, changes or is resized.
// `frontend/figures/parts.py` describes that JSON.

import { fitted, fittedTo } from "./fitting.js";
import { filled, visit } from "./navigation.js";
import { LIGHT, pageTheme, themed } from "./theme.js";

const CONFIG = { displayModeBar: false, showTips: false };
/** @type {WeakMap<Element, {json: string, chart: any, width: number}>} What each figure shows now. */
const drawn = new WeakMap();
const near = new WeakSet();
let loading;

/** Plotly is large, so only a page with a chart loads it. */
function plotly() {
  return (loading ??= new Promise((resolve) => {
    const script = Object.assign(document.createElement("script"), { src: document.body.dataset.plotly });
    script.onload = () => resolve(window.Plotly);
    document.head.append(script);
  }));
}

/** @param {HTMLElement} figure */
async function draw(figure, force = false) {
  const Plotly = await plotly();
  const json = figure.querySelector("script").textContent;
  const before = drawn.get(figure);
  const plot = figure.querySelector(".plot");
  const width = plot.clientWidth;
  if (!width || (before?.json === json && before.width === width && !force)) return;
  const chart = JSON.parse(json);
  drawn.set(figure, { json, chart, width });
  const { data, layout } = themed(fittedTo(plot, JSON.parse(json)), pageTheme());
  // Zoom outlives new data, but not a change of what the axis means. A brush never does.
  layout.uirevision = chart.brush ? String(Math.random()) : chart.layout.xaxis.title.text;
  await Plotly.react(plot, data, layout, CONFIG);
  if (!before) listen(figure, plot);
}

function listen(figure, plot) {
  const chart = () => drawn.get(figure).chart;
  plot.toggleAttribute("data-clickable", Boolean(chart().link));
  plot.on("plotly_click", ({ points: [point] }) => {
    if (chart().brush) openBars(chart().brush, point.pointNumber, point.pointNumber);
    else if (chart().link && point.customdata) visit(filled(chart().link, point.customdata));
  });
  plot.on("plotly_selected", (selection) => {
    if (!chart().brush || !selection?.range) return;
    const [from, to] = selection.range.x.toSorted((a, b) => a - b);
    const inside = chart().data[0].x.flatMap((x, bar) => (x >= from && x <= to ? [bar] : []));
    if (inside.length) openBars(chart().brush, inside[0], inside.at(-1));
  });
  const image = Object.assign(new Image(), { className: "hovered", alt: "" });
  plot.on("plotly_unhover", () => image.remove());
  plot.on("plotly_hover", ({ points: [point], event }) => {
    if (!chart().image) return;
    const frame = figure.getBoundingClientRect();
    image.src = filled(chart().image, point.customdata);
    image.style.left = `${Math.min(event.clientX - frame.left - 48, frame.width - 100)}px`;
    image.style.top = `${event.clientY - frame.top - 116}px`;
    plot.append(image);
  });
}

/** Open the grid on the bars from `first` to `last`. */
function openBars({ address, edges }, first, last) {
  const url = new URL(address, location.href);
  for (const [name, edge] of [["low", edges[first]], ["high", edges[last + 1]]]) {
    if (edge !== null) url.searchParams.set(name, edge);
  }
  visit(url);
}

/** Images are for papers and slides, so they are light whatever the page is. */
async function save(figure, format) {
  const chart = JSON.parse(figure.querySelector("script").textContent);
  const filename = `stepwell-${figure.id}`;
  if (format === "csv") {
    const href = URL.createObjectURL(new Blob([chart.csv], { type: "text/csv" }));
    Object.assign(document.createElement("a"), { href, download: `${filename}.csv` }).click();
    return;
  }
  const { width, height } = fitted(chart, { width: 800, height: chart.layout.height ?? 480 }).layout;
  const size = { width, height, scale: format === "png" ? 2 : 1 };
  await (await plotly()).downloadImage(themed(chart, LIGHT), { format, filename, ...size });
}

const resized = new ResizeObserver((entries) => entries.forEach(({ target }) => draw(target)));
const observer = new IntersectionObserver(
  (entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
      near.add(target);
      resized.observe(target);
      draw(target);
    }
  },
  { rootMargin: "400px" },
);

function drawAll(force) {
  for (const figure of document.querySelectorAll(".chart")) {
    if (near.has(figure)) draw(figure, force);
    else observer.observe(figure);
  }
}

document.addEventListener("pagechange", () => drawAll(false));
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => drawAll(true));
document.addEventListener("click", ({ target }) => {
  if (!target.dataset.save) return;
  target.closest("details").open = false;
  save(target.closest(".chart"), target.dataset.save);
});
