// Markers on a trace. Each stands at a bin, and all but the first also show their difference from it.
import { ink } from "./drawing.js";
import { find, make, show } from "./elements.js";
import { edgeOf, indexAt } from "./window.js";

const mostMarkers = 6;
const excursion = 6; // In dB. A peak has to stand so far above the way to any higher one.

// The columns of a part's peaks, the highest first.
function peaksOf({ values }, levels) {
  const decibels = Array.from(values, (value) => levels.asDecibels(value));
  const dipsBeside = (column, step) => {
    for (let at = column + step; at >= 0 && at < values.length; at += step) {
      if (decibels[at] <= decibels[column] - excursion) return true;
      if (decibels[at] > decibels[column] || (decibels[at] === decibels[column] && step < 0))
        return false;
    }
    return true;
  };
  const columns = [...decibels.keys()].filter(
    (column) => dipsBeside(column, -1) && dipsBeside(column, 1),
  );
  return columns.sort((one, other) => decibels[other] - decibels[one]);
}

export class Markers {
  bins = [];
  active = 0;

  #greatestBetween;

  // The function asks the daemon for the greatest of some bins.
  constructor(greatestBetween) {
    this.#greatestBetween = greatestBetween;
  }

  put(bin) {
    this.bins[this.active] = bin;
  }

  // A column shows the greatest of its bins, so that is the one to stand at.
  async putOnColumn(part, column) {
    const [first, end] = [column, column + 1].map((edge) => edgeOf(part, edge));
    const { bins, active } = this;
    bins[active] = first;
    if (end - first > 1) bins[active] = (await this.#greatestBetween(first, end)) ?? first;
  }

  clear() {
    this.bins = [];
    this.active = 0;
  }

  // The daemon has said which bin is the greatest, where a column has several.
  toPeak({ greatest }) {
    if (greatest) this.put(greatest.column);
  }

  toNext(plot, levels) {
    const part = plot.parts.latest;
    if (this.bins.length === 0 || !part) return this.toPeak(plot);
    const present =
      part.values[indexAt(this.bins[this.active], part.from, part.to, part.width)] ?? Infinity;
    const column = peaksOf(part, levels).find((each) => part.values[each] < present);
    if (column !== undefined) this.putOnColumn(part, column);
  }

  add(plot, levels) {
    if (this.bins.length === 0) this.toPeak(plot);
    if (this.bins.length === 0 || this.bins.length === mostMarkers) return;
    this.active = this.bins.push(this.bins.at(-1)) - 1;
    this.toNext(plot, levels);
  }

  #valueAt(bin, part) {
    return part?.values[indexAt(bin, part.from, part.to, part.width)];
  }

  draw(context, { box, across, parts }, levels) {
    context.textAlign = "center";
    for (const [index, bin] of this.bins.entries()) {
      const x = box.x + box.width * across.shareOf(bin + 0.5);
      const y = Math.max(
        box.y + 24,
        box.y + box.height * (1 - levels.shareOf(this.#valueAt(bin, parts.latest))),
      );
      context.fillStyle = index === this.active ? "#fff" : ink.label;
      context.fill(new Path2D(`M${x} ${y - 2}l-5 -8h10z`));
      context.fillText(index + 1, x, y - 17);
    }
  }

  list(plot, levels) {
    const lines = (plot?.isMarkable ? this.bins : []).map((bin, index) => {
      const { across, parts } = plot;
      const [value, first] = [bin, this.bins[0]].map((each) => this.#valueAt(each, parts.latest));
      const words = [
        across.describe(bin, bin + 1),
        value === undefined ? "out of sight" : levels.describe(value),
      ];
      if (index > 0 && value !== undefined && first !== undefined) {
        const apart = across.valueAt(bin + 0.5) - across.valueAt(this.bins[0] + 0.5);
        words.push(
          `Δ ${across.distance(apart)}`,
          `${(levels.asDecibels(value) - levels.asDecibels(first)).toFixed(1)} dB`,
        );
      }
      const button = make(
        "button",
        "",
        `${index + 1}:  ${words.join(",  ").replaceAll(" -", " −")}`,
      );
      button.value = index;
      button.setAttribute("aria-pressed", index === this.active);
      return make("li", "", button);
    });
    show(find("markers"), lines);
  }
}
