// A product of one axis: its latest result and the max-hold, above a waterfall.
import { fill, ink, label, labelAcross, level, sharesIn, upright, within } from "./drawing.js";
import { clamp, si } from "./format.js";
import { colourBar } from "./levels.js";
import { markSpectrum, markWaterfall } from "./marks.js";
import { Waterfall } from "./waterfall.js";
import { edgeOf, indexAt, Window } from "./window.js";

export class SpectrumPlot {
  parts = {};
  #waterfall = new Waterfall();

  constructor(description) {
    this.across = new Window(description.axes[0]);
    this.dated = description.rate_is_known !== false;
  }

  layOut(width, height) {
    const [x, gap] = [62, 24];
    this.box = { x, y: 4, width: width - x - 14, height: Math.round(0.42 * height) };
    const y = this.box.y + this.box.height + gap;
    this.fall = { ...this.box, y, height: height - y };
  }

  wanted(scale) {
    const { from, to } = this.across;
    return { from: Math.floor(from), to: Math.ceil(to), width: Math.round(this.box.width * scale) };
  }

  take({ parts, greatest, time, first_sample, follows_break, events = [] }) {
    this.greatest = greatest;
    this.parts = { ...this.parts, ...parts };
    if (!parts.peak) return;
    const label = this.dated && time ? time.slice(11, 19) : si(first_sample);
    const when = this.dated && time ? `${time.slice(11, 23)} UTC` : `sample ${first_sample}`;
    this.#waterfall.add({
      overview: parts.overview,
      peak: parts.peak,
      label,
      when,
      followsBreak: follows_break,
      events,
    });
  }

  draw(context, { levels, showsHold, cursor, scale }) {
    const { box, parts } = this;
    if (parts.latest)
      levels.follow(
        levels.inDecibels ? parts.latest.values : parts.least.values,
        parts.hold.values,
      );
    fill(context, box, ink.ground);
    for (const { share } of labelAcross(context, box, this.across))
      upright(context, box, share, ink.grid);
    for (const { share, text } of levels.ticks(box.height / 36)) {
      level(context, box, 1 - share, ink.grid);
      label(context, text, box.x - 6, box.y + (1 - share) * box.height, "right");
    }
    if (parts.latest) {
      colourBar(context, { ...box, x: box.x + box.width + 5, width: 7 });
      within(context, box, () => this.#drawTraces(context, levels, showsHold));
    }
    label(context, levels.unit, box.x + 6, box.y + 12, "left");
    this.#waterfall.draw(context, this.fall, this.across, levels, scale);
    markSpectrum(context, box, this.across, this.#waterfall.rows);
    markWaterfall(context, this.fall, this.across, this.#waterfall.rows);
    if (!this.#isInside(cursor)) return;
    for (const each of [box, this.fall])
      upright(context, each, sharesIn(box, cursor).x, ink.cursor);
    if (cursor.y >= this.fall.y)
      level(context, this.fall, sharesIn(this.fall, cursor).y, ink.cursor);
  }

  #drawTraces(context, levels, showsHold) {
    const { box } = this;
    const points = (part) =>
      Array.from(part.values, (value, column) => [
        box.x +
          box.width * this.across.shareOf((edgeOf(part, column) + edgeOf(part, column + 1)) / 2),
        box.y + box.height * clamp(1 - levels.shareOf(value), -0.1, 1.1),
      ]);
    const trace = (line) => {
      context.beginPath();
      for (const [x, y] of line) context.lineTo(x, y);
    };
    context.lineJoin = "bevel";
    if (showsHold) {
      context.strokeStyle = `${ink.hold}b0`;
      trace(points(this.parts.hold));
      context.stroke();
    }
    const latest = points(this.parts.latest);
    const floor = box.y + box.height;
    const beneath = levels.inDecibels
      ? [latest[0], latest.at(-1)].map(([x]) => [x, floor])
      : points(this.parts.least);
    trace([...latest, ...beneath.reverse()]);
    context.fillStyle = `${ink.trace}${levels.inDecibels ? "24" : "80"}`;
    context.fill();
    context.strokeStyle = ink.trace;
    trace(latest);
    context.stroke();
  }

  #isInside(point) {
    return point && point.x >= this.box.x && point.x < this.box.x + this.box.width;
  }

  #describe(part, column, levels) {
    const place = this.across.describe(edgeOf(part, column), edgeOf(part, column + 1));
    return `${place},  ${levels.describe(part.values[column])}`;
  }

  describePeak(levels) {
    if (!this.greatest) return undefined;
    const { column, value } = this.greatest;
    return `${this.across.describe(column, column + 1)},  ${levels.describe(value ?? Infinity)}`;
  }

  describeAt(point, levels) {
    if (!this.#isInside(point)) return undefined;
    const place = this.across.placeAt(sharesIn(this.box, point).x);
    const row = point.y >= this.fall.y && this.#waterfall.rowAt(this.fall, point.y);
    for (const part of row ? [row.peak, row.overview] : [this.parts.latest]) {
      const column = part && indexAt(place, part.from, part.to, part.width);
      if (column !== undefined)
        return this.#describe(part, column, levels) + (row ? `,  ${row.when}` : "");
    }
    return undefined;
  }
}
