// Line charts over time.

import { h, svg } from "./dom.js";
import { clock } from "./format.js";
import { card } from "./parts.js";

const keptSeconds = 600;
const leastSpanSeconds = 30;
// No line joins samples further apart: nobody was looking in between.
const gapSeconds = 15;
const histories = new Map();

/** Adds a sample to those kept under a key while the console is open, and returns them all. */
export function record(key, sample) {
  const at = Date.now();
  for (const [other, samples] of histories) {
    if (at - samples.at(-1).at > keptSeconds * 1000) histories.delete(other);
  }
  const samples = [...(histories.get(key) ?? []).filter((old) => at - old.at <= keptSeconds * 1000), { at, ...sample }];
  histories.set(key, samples);
  return samples;
}

/** The least of 2, 4, 6, 8, 10, 20… that is not below n, so that half of it is round too. */
function ceiling(n) {
  const step = 2 * 10 ** Math.max(0, Math.floor(Math.log10(n / 2)));
  return Math.max(2, Math.ceil(n / step) * step);
}

/** `series` maps a label to the field of a sample that it draws. Samples have their time in `at`. */
export function chart(title, samples, series, format) {
  const lines = Object.entries(series).map(([label, name]) => ({ label, points: samples.filter((s) => s[name] >= 0).map((s) => [s.at, s[name]]) }));
  const end = samples.at(-1)?.at ?? Date.now();
  const start = Math.min(...lines.map((line) => line.points[0]?.[0] ?? end), end - leastSpanSeconds * 1000);
  const top = ceiling(Math.max(1, ...lines.flatMap((line) => line.points.map(([, value]) => value))));

  const draw = ({ points }, i) => {
    if (points.length === 0) return null;
    const runs = [];
    points.forEach(([at, value], n) => {
      if (n === 0 || at - points[n - 1][0] > gapSeconds * 1000) runs.push([]);
      runs.at(-1).push([(100 * (at - start)) / (end - start), 100 - (100 * value) / top]);
    });
    const line = (run) => `M${run[0]}L${run.join(" ")}`;
    return svg(`g.series-${i}`,
      svg("path.area", { d: runs.map((run) => `${line(run)}V100H${run[0][0]}Z`).join("") }),
      svg("path.line", { d: runs.map(line).join("") }),
      svg("path.now", { d: `M${runs.at(-1).at(-1)}h0` }));
  };
  const legend = Object.entries(series).map(([label, name], i) => h(`span.legend.series-${i}`, `${label} ${format(samples.at(-1)?.[name])}`));
  return card(title, legend, h("figure.chart",
    h("div.y", [top, top / 2, 0].map((value) => h("span", format(value)))),
    svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": `${title} over time` },
      svg("path.grid", { d: "M0 0H100M0 50H100M0 100H100" }), lines.map(draw)),
    h("div.x", [start, (start + end) / 2, end].map((at) => h("span", clock(at))))));
}
