// Draws the charts of a report file. It follows theme.js and fitting.js in one inline module.

const dark = matchMedia("(prefers-color-scheme: dark)");
const figures = document.querySelectorAll(".chart");

function draw(figure) {
  const plot = figure.querySelector(".plot");
  const config = {
    displaylogo: false,
    modeBarButtons: [["toImage"]],
    toImageButtonOptions: { format: "svg", filename: figure.id },
  };
  // Here the plot holds a button, so it is more than an image.
  plot.role = "group";
  // One at a time, so that the top of a long report can be read at once.
  setTimeout(() => {
    const chart = fittedTo(plot, JSON.parse(figure.querySelector("script").textContent));
    const { data, layout } = themed(chart, pageTheme());
    Plotly.react(plot, data, layout, config);
  });
}

dark.addEventListener("change", () => figures.forEach(draw));
// It also reports each figure's first size.
const resized = new ResizeObserver((entries) => entries.forEach(({ target }) => draw(target)));
figures.forEach((figure) => resized.observe(figure));
