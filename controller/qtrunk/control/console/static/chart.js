// A live chart of rates, with changes marked.

import { byId, clock, make, rate, short, write } from "./page.js";
import uPlot from "./uPlot.esm.js";

const SHORTEST_S = 30;
const LABEL_ROWS = 2;
const FONT = "Inter, system-ui, sans-serif";

const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);

function axis(more) {
  const grid = { stroke: () => colour("edge"), width: 1 };
  return {
    stroke: () => colour("quiet"),
    font: `11px ${FONT}`,
    ticks: { show: false },
    grid,
    ...more,
  };
}

export class Chart {
  #plot;
  #marks = [];
  #legend;
  #lines;

  /** Each line has a `label`, and a `kind`: a colour of the theme, or `limit`. */
  constructor(name, lines) {
    const holder = byId(`${name}-chart`);
    this.#lines = lines;
    this.#legend = ["time", ...lines.map((line) => line.kind)].map((kind) => make("span", kind));
    byId(`${name}-legend`).append(...this.#legend);
    const series = lines.map(({ kind }) => ({
      points: { show: false },
      ...(kind === "limit"
        ? { stroke: () => colour("quiet"), width: 1.5, dash: [6, 5] }
        : { stroke: () => colour(kind), fill: () => `${colour(kind)}1f`, width: 2 }),
    }));
    const options = {
      width: 600,
      height: holder.clientHeight || 136,
      padding: [8, 10, 0, 0],
      legend: { show: false },
      cursor: { y: false, drag: { x: false }, sync: { key: "time" } },
      scales: {
        x: {
          range: (_, first, last) => [first, Math.max(last, first + SHORTEST_S)],
        },
        // The top is left free for the marks' labels.
        y: { range: (_, __, most) => [0, 1.5 * (most || 1000)] },
      },
      axes: [
        axis({ size: 26, space: 110, values: (_, times) => times.map(clock) }),
        axis({ size: 72, space: 26, values: (_, rates) => rates.map(rate) }),
      ],
      series: [{}, ...series],
      hooks: { draw: [(plot) => this.#drawMarks(plot)], setCursor: [(plot) => this.#read(plot)] },
    };
    this.#plot = new uPlot(options, [[], ...lines.map(() => [])], holder);
    new ResizeObserver(() => {
      const { clientWidth: width, clientHeight: height } = holder;
      if (width) this.#plot.setSize({ width, height });
    }).observe(holder);
  }

  /** `members` names, for each line, what it takes from a sample. */
  show(history, members) {
    this.#marks = history.marks;
    const column = (member) => history.samples.map((sample) => sample[member] ?? null);
    this.#plot.setData(["time", ...members].map(column));
    this.#read(this.#plot);
  }

  // The legend gives the values under the pointer, or else the latest.
  #read({ cursor, data }) {
    const [time, ...values] = data.map((column) => column.at(cursor.idx ?? -1));
    write(this.#legend[0], Number.isInteger(cursor.idx) ? clock(time) : "");
    this.#lines.forEach(({ label }, index) => {
      const value = values[index] ?? null;
      write(this.#legend[index + 1], `${label} ${value === null ? "–" : rate(value)}`);
    });
  }

  #drawMarks(plot) {
    const { ctx, bbox } = plot;
    const px = uPlot.pxRatio;
    const freeUpTo = Array(LABEL_ROWS).fill(bbox.left + bbox.width);
    ctx.save();
    Object.assign(ctx, {
      font: `600 ${11 * px}px ${FONT}`,
      textAlign: "right",
      textBaseline: "top",
    });
    ctx.lineWidth = px;
    ctx.setLineDash([]);
    // The newest get their labels first. A label stands left of its line, if the chart has room there.
    for (const mark of this.#marks.toReversed()) {
      const x = Math.round(plot.valToPos(mark.time, "x", true));
      if (!(x >= bbox.left && x <= bbox.left + bbox.width)) continue;
      ctx.strokeStyle = ctx.fillStyle = colour(mark.tone || "mark");
      ctx.fillRect(x, bbox.top, px, bbox.height);
      const label = short(mark.label, 28);
      const width = ctx.measureText(label).width + 10 * px;
      const end = x - width < bbox.left ? x + width : x;
      const row = freeUpTo.findIndex((free) => end <= free);
      if (row < 0) continue;
      freeUpTo[row] = end - width;
      ctx.fillText(label, end - 4 * px, bbox.top + 14 * px * row);
    }
    ctx.restore();
  }
}
