// Gives a figure the page's fonts and colours.

export const LIGHT = { ink: "#191c23", muted: "#5b6372", line: "#e8eaef", surface: "#ffffff" };
const DARK = { ink: "#e7e9ee", muted: "#9ca4b3", line: "#2b303a", surface: "#181b21" };

export function pageTheme() {
  return matchMedia("(prefers-color-scheme: dark)").matches ? DARK : LIGHT;
}

/** @type {(chart: {data: object[], layout: object}, theme: typeof LIGHT) => {data: object[], layout: object}} */
export function themed({ data, layout }, { ink, muted, line, surface }) {
  const family = getComputedStyle(document.body).fontFamily;
  const size = layout.font?.size ?? 11;
  // Plotly would write a learning rate of 0.0002 as 200µ.
  const numbers = { exponentformat: "power", minexponent: 6, separatethousands: true };
  const axis = { ...numbers, gridcolor: line, linecolor: line, title: { font: { size }, standoff: 8 } };
  const template = {
    data: { heatmap: [{ textfont: { color: ink, size } }] },
    layout: {
      font: { family, size, color: muted },
      paper_bgcolor: surface,
      plot_bgcolor: surface,
      margin: { l: 44, r: 8, t: 22, b: 40 },
      showlegend: false,
      legend: { orientation: "h", x: 0, y: 0, yref: "container", yanchor: "bottom", itemwidth: 30, tracegroupgap: 0 },
      hoverlabel: { bgcolor: surface, bordercolor: line, font: { family, size: 12, color: ink } },
      xaxis: { ...axis, showline: true, spikethickness: 1, spikedash: "solid", spikecolor: muted },
      yaxis: { ...axis, ticklabelstandoff: 4 },
    },
  };
  return { data, layout: { ...layout, template } };
}
