// A product of one axis: its latest result and the max-hold, above a waterfall.
import {
  fill,
  ink,
  label,
  labelAcross,
  labelLevels,
  legend,
  level,
  sharesIn,
  stroke,
  upright,
  within,
} from "./drawing.js";
import { clamp, si } from "./format.js";
import { colourBar } from "./levels.js";
import { markSpectrum, markWaterfall } from "./marks.js";
import { Waterfall } from "./waterfall.js";
import { edgeOf, indexAt, Window } from "./window.js";

const mostColumns = 16384;

export class SpectrumPlot {
  parts = {};
  isMarkable = true;
  waterfall = new Waterfall();

  constructor(description) {
    this.across = new Window(description.axes[0]);
    this.dated = description.rate_is_known !== false;
    this.resultSamples = description.samples_per_result ?? description.hop;
  }

  layOut(width, height) {
    const [x, gap] = [62, 24];
    this.box = { x, y: 4, width: width - x - 14, height: Math.round(0.42 * height) };
    const y = this.box.y + this.box.height + gap;
    this.fall = { ...this.box, y, height: height - y };
  }

  // The daemon's columns are even, so a logarithmic axis needs more of them at its low end.
  wanted(scale) {
    const { from, to, logarithmic } = this.across;
    const width = logarithmic ? mostColumns / 4 : Math.round(this.box.width * scale);
    return { from: Math.floor(from), to: Math.ceil(to), width };
  }

  #rowAt({ time, first_sample, follows_break }) {
    const isDated = this.dated && time;
    return {
      label: isDated ? time.slice(11, 19) : si(first_sample),
      when: isDated ? `${time.slice(11, 23)} UTC` : `sample ${first_sample}`,
      firstSample: first_sample,
      endSample: first_sample + this.resultSamples,
      followsBreak: follows_break,
    };
  }

  take(reply) {
    const { past, overview, peak, ...traces } = reply.parts;
    this.greatest = reply.greatest ?? this.greatest;
    this.parts = { ...this.parts, ...traces };
    if (peak) this.waterfall.add({ ...this.#rowAt(reply), overview, peak });
    const rowOf = (place, index) => ({
      ...this.#rowAt(place),
      overview: {
        ...past,
        values: past.values.subarray(index * past.width, (index + 1) * past.width),
      },
    });
    if (past) this.waterfall.addPast(reply.past.map(rowOf).reverse());
  }

  // The values that the automatic levels have to show, beside the other traces.
  extremes({ levels }) {
    return { lows: this.parts[levels.inDecibels ? "latest" : "least"].values, highs: [] };
  }

  draw(context, view) {
    const { levels, cursor, others, events, markers } = view;
    const { box, parts, across } = this;
    if (parts.latest) {
      const shown = [parts.hold, parts.mask, ...others.map(({ part }) => part)];
      const { lows, highs } = this.extremes(view);
      levels.follow(lows, [...highs, ...shown.flatMap((part) => [...(part?.values ?? [])])]);
    }
    fill(context, box, ink.ground);
    for (const { share } of labelAcross(context, box, across))
      upright(context, box, share, ink.grid);
    labelLevels(context, box, levels);
    markSpectrum(context, box, across, this.waterfall, events);
    if (parts.latest) {
      colourBar(context, { ...box, x: box.x + box.width + 5, width: 7 });
      within(context, box, () => {
        context.lineJoin = "bevel";
        this.drawTraces(context, view);
        for (const { part, colour } of others)
          if (part) stroke(context, this.pointsOf(part, levels), colour);
        if (parts.mask) this.#drawMask(context, levels);
        markers.draw(context, this, levels);
      });
    }
    label(context, levels.unit, box.x + 6, box.y + 12, "left");
    const names = others.map(({ name, colour }) => [name, colour]);
    if (others.length > 0)
      legend(context, { ...box, x: box.x + 6, y: box.y + 28 }, [
        [view.channelName, ink.trace],
        ...names,
      ]);
    this.drawPast(context, view);
    if (this.isInside(cursor)) this.drawCursor(context, cursor);
  }

  drawPast(context, { levels, scale, events, chosenEvent }) {
    this.waterfall.draw(context, this.fall, this.across, levels, scale);
    markWaterfall(context, this.fall, this.across, this.waterfall, events, chosenEvent);
  }

  drawCursor(context, cursor) {
    for (const each of [this.box, this.fall])
      upright(context, each, sharesIn(this.box, cursor).x, ink.cursor);
    if (cursor.y >= this.fall.y)
      level(context, this.fall, sharesIn(this.fall, cursor).y, ink.cursor);
  }

  xOf(place) {
    return this.box.x + this.box.width * this.across.shareOf(place);
  }

  yOf(value, levels, box = this.box) {
    return box.y + box.height * clamp(1 - levels.shareOf(value), -0.1, 1.1);
  }

  pointsOf(part, levels) {
    return Array.from(part.values, (value, column) => [
      this.xOf((edgeOf(part, column) + edgeOf(part, column + 1)) / 2),
      this.yOf(value, levels),
    ]);
  }

  drawTraces(context, { levels, showsHold }) {
    if (showsHold) stroke(context, this.pointsOf(this.parts.hold, levels), `${ink.hold}b0`);
    const latest = this.pointsOf(this.parts.latest, levels);
    const floor = this.box.y + this.box.height;
    const beneath = levels.inDecibels
      ? [latest[0], latest.at(-1)].map(([x]) => [x, floor])
      : this.pointsOf(this.parts.least, levels);
    context.beginPath();
    for (const [x, y] of [...latest, ...beneath.reverse()]) context.lineTo(x, y);
    context.fillStyle = `${ink.trace}${levels.inDecibels ? "24" : "80"}`;
    context.fill();
    stroke(context, latest, ink.trace);
  }

  #drawMask(context, levels) {
    const part = this.parts.mask;
    const steps = [...part.values].flatMap((value, column) =>
      [column, column + 1].map((edge) => [
        this.xOf(edgeOf(part, edge)),
        Number.isFinite(value) ? this.yOf(value, levels) : NaN,
      ]),
    );
    context.lineWidth = 2;
    stroke(context, steps, ink.mask);
    context.lineWidth = 1;
  }

  isInside(point) {
    return point && point.x >= this.box.x && point.x < this.box.x + this.box.width;
  }

  describePeak(levels) {
    if (!this.greatest) return undefined;
    const { column, value } = this.greatest;
    return `${this.across.describe(column, column + 1)},  ${levels.describe(value ?? Infinity)}`;
  }

  describeAt(point, levels) {
    if (!this.isInside(point)) return undefined;
    const place = this.across.placeAt(sharesIn(this.box, point).x);
    const row = point.y >= this.fall.y && this.waterfall.rowAt(this.fall, point.y);
    for (const part of row ? [row.peak, row.overview] : [this.parts.latest]) {
      const column = part && indexAt(place, part.from, part.to, part.width);
      if (column === undefined) continue;
      const where = this.across.describe(edgeOf(part, column), edgeOf(part, column + 1));
      return `${where},  ${levels.describe(part.values[column])}${row ? `,  ${row.when}` : ""}`;
    }
    return undefined;
  }
}
