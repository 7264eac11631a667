// Fits a figure to the room that it has: names on its axes are wrapped or shortened, so that the
// plot keeps most of that room, and a grid of numbers grows wider before its numbers would overlap.

const FONT_SIZE = 11;
const SMALLEST_FONT = 9;
const LINE_HEIGHT = 14;
const NAMES_SHARE = 0.36;
const WIDEST_NAME = 260;
/** What an axis takes besides its names: its title and the gaps. */
const AXIS_ROOM = 36;
const FRAME_HEIGHT = 80;
let ruler;

function widthOf(words, size = FONT_SIZE) {
  ruler ??= document.createElement("canvas").getContext("2d");
  ruler.font = `${size}px ${getComputedStyle(document.body).fontFamily}`;
  return ruler.measureText(words).width;
}

const ENTITIES = { "<br>": " ", "&lt;": "<", "&gt;": ">", "&amp;": "&" };
const plain = (markup) => markup.replace(/<br>|&(lt|gt|amp);/g, (found) => ENTITIES[found]);
const escaped = (words) => words.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const widest = (texts, size) => Math.max(0, ...texts.map((words) => widthOf(words, size)));

/** It gives up its middle, since long names tend to share their start. */
function shortened(words, width) {
  const signs = [...words].slice(0, 200);
  for (let kept = signs.length - 1; kept > 1 && widthOf(words) > width; kept--) {
    words = `${signs.slice(0, Math.ceil(kept / 2)).join("")}…${signs.slice(signs.length - (kept >> 1)).join("")}`;
  }
  return words;
}

/** In at most `most` lines, broken after spaces, underscores and hyphens. */
function wrapped(words, width, most) {
  const lines = [""];
  for (const piece of words.split(/(?<=[ _/-])/)) {
    const full = lines.at(-1) && widthOf((lines.at(-1) + piece).trim()) > width;
    if (full && lines.length < most) lines.push(piece);
    else lines[lines.length - 1] += piece;
  }
  return lines.map((line) => shortened(line.trim(), width));
}

const marked = (lines) => lines.map(escaped).join("<br>");
/** `named_axis` in `frontend/figures/parts.py` makes these. */
const namesOn = (axis) => (axis.ticklabeloverflow === "allow" ? axis.ticktext.map(plain) : null);

/** Returns the width that the names take. */
function fitRows(axis, { width, height }) {
  const names = namesOn(axis);
  if (!names) return FONT_SIZE * 2;
  const most = Math.max(1, Math.floor((height - FRAME_HEIGHT) / names.length / LINE_HEIGHT));
  const labels = names.map((name) => wrapped(name, Math.min(WIDEST_NAME, width * NAMES_SHARE), most));
  axis.ticktext = labels.map(marked);
  return widest(labels.flat());
}

/** Level if each name fits under its column whole, and else upright. */
function fitColumns(axis, { width, height }) {
  const names = namesOn(axis);
  if (!names) return;
  const column = width / names.length;
  const labels = names.map((name) => wrapped(name, column - 4, 3));
  const whole = (lines, place) => lines.join("").replaceAll(" ", "") === names[place].replaceAll(" ", "");
  if (labels.every(whole)) return void Object.assign(axis, { ticktext: labels.map(marked), tickangle: 0 });
  const most = Math.max(1, Math.floor(column / LINE_HEIGHT));
  const ticktext = names.map((name) => marked(wrapped(name, height * NAMES_SHARE, most)));
  Object.assign(axis, { ticktext, tickangle: -90, tickfont: { size: Math.min(FONT_SIZE, column - 1) } });
}

function fitTitle({ title }, room) {
  if (title?.text) title.text = marked(wrapped(plain(title.text), room, 3));
}

/** Returns the width that a heat map's cells need for their numbers. */
function fitCells(trace, room) {
  if (trace?.type !== "heatmap" || !trace.texttemplate) return room;
  const numbers = [...new Set(trace.text.flat())];
  const needed = (size) => (trace.text[0]?.length ?? 0) * (widest(numbers, size) + 5);
  if (needed(FONT_SIZE) > room) trace.textfont = { size: SMALLEST_FONT };
  return Math.max(room, needed(SMALLEST_FONT));
}

/** Changes `chart`. Its layout's width is more than the one given if it needs more. */
export function fitted(chart, { width, height }) {
  const { xaxis, yaxis } = chart.layout;
  const under = Math.min(height * NAMES_SHARE, widest(namesOn(xaxis) ?? []));
  const beside = fitRows(yaxis, { width, height: height - under }) + (yaxis.title?.text ? AXIS_ROOM : AXIS_ROOM / 2);
  const plot = fitCells(chart.data[0], width - beside);
  fitColumns(xaxis, { width: plot, height });
  fitTitle(xaxis, plot);
  Object.assign(chart.layout, { width: Math.round(beside + plot), height });
  return chart;
}

/** As `fitted`, for the element that will show it, which scrolls sideways if it has to. */
export function fittedTo(plot, chart) {
  fitted(chart, { width: plot.clientWidth, height: plot.offsetHeight });
  const scrolls = plot.classList.toggle("scrolls", chart.layout.width > plot.clientWidth);
  if (scrolls) plot.tabIndex = 0;
  else plot.removeAttribute("tabindex");
  // Less a scroll bar.
  chart.layout.height = plot.clientHeight;
  return chart;
}
