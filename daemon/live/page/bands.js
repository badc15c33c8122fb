// The levels of bands: a bar for each, above their trends in time or a waterfall.
import {
  fill,
  ink,
  label,
  labelLevels,
  legend,
  sharesIn,
  stroke,
  upright,
  within,
} from "./drawing.js";
import { clamp } from "./format.js";
import { rowsOf } from "./marks.js";
import { SpectrumPlot } from "./spectrum.js";
import { edgeOf, indexAt } from "./window.js";

const trendRows = { fewest: 60, most: 600 };

export class BandPlot extends SpectrumPlot {
  #trends;
  #loudest; // When the first result came, so that its colour stays.
  #coloured = [];

  // With few bands, each has a colour of its own. Of many, those have one that have a marker, and
  // without markers those that have had an event and the loudest.
  #chooseColours({ markers, events }) {
    const { size } = this.across.axis;
    this.#loudest ??= this.greatest?.column;
    const notable = [this.#loudest, ...events.map(({ from }) => Math.floor(from))];
    const chosen = markers.bins.length > 0 ? markers.bins : [...new Set(notable)];
    this.#coloured = size <= ink.others.length ? [...Array(size).keys()] : chosen;
  }

  #colourOf(band) {
    return ink.others[this.#coloured.indexOf(band)];
  }

  #rowsOfTrends() {
    const { rows, back } = this.waterfall;
    const count = clamp(rows.length, trendRows.fewest, trendRows.most);
    return { count, rows: rows.slice(back, back + count) };
  }

  extremes({ showsTrends }) {
    const rows = showsTrends ? this.#rowsOfTrends().rows.map(({ overview }) => overview) : [];
    const ofEach = (most) => [this.parts.latest, ...rows].map(({ values }) => most(...values));
    return { lows: ofEach(Math.min), highs: ofEach(Math.max) };
  }

  draw(context, view) {
    this.#chooseColours(view);
    super.draw(context, view);
  }

  drawTraces(context, { levels, showsHold }) {
    const { latest, hold } = this.parts;
    const floor = this.box.y + this.box.height;
    latest.values.forEach((value, column) => {
      const [left, right] = [column, column + 1].map((edge) => this.xOf(edgeOf(latest, edge)));
      const bar = { x: left + 0.1 * (right - left), width: 0.8 * (right - left) };
      const y = this.yOf(value, levels);
      fill(
        context,
        { ...bar, y, height: floor - y },
        `${this.#colourOf(edgeOf(latest, column)) ?? ink.trace}b8`,
      );
      if (showsHold)
        fill(
          context,
          { ...bar, y: this.yOf(hold.values[column], levels) - 1, height: 2 },
          ink.hold,
        );
    });
  }

  drawPast(context, view) {
    const { levels, showsTrends, events, chosenEvent } = view;
    this.#trends = undefined;
    if (!showsTrends) return super.drawPast(context, view);
    const { waterfall, across } = this;
    const box = { ...this.fall, y: this.fall.y + 6, height: this.fall.height - 28 };
    const { count, rows } = this.#rowsOfTrends();
    const xOf = (index) => box.x + box.width * (1 - index / (count - 1));
    this.#trends = { box, rows, count };
    fill(context, box, ink.ground);
    labelLevels(context, box, levels);
    for (let index = 0; index < rows.length; index += Math.ceil((110 * count) / box.width))
      label(
        context,
        rows[index].label,
        xOf(index),
        box.y + box.height + 12,
        index === 0 ? "right" : "center",
      );
    const bands = Array.from(
      { length: Math.ceil(across.span) },
      (_, index) => Math.floor(across.from) + index,
    );
    const named = bands.filter((band) => this.#colourOf(band));
    within(context, box, () => {
      for (const event of events) {
        const [right, left] = rowsOf(event, waterfall).map((row, side) =>
          xOf(row - waterfall.back + side - 0.5),
        );
        fill(
          context,
          { ...box, x: left, width: right - left },
          event.id === chosenEvent ? "#ffffff30" : `${ink.event}14`,
        );
      }
      for (const band of [...bands.filter((each) => !named.includes(each)), ...named]) {
        const line = rows.map(({ overview }, index) => [
          xOf(index),
          this.yOf(overview.values[indexAt(band, 0, overview.to, overview.width)], levels, box),
        ]);
        stroke(context, line, this.#colourOf(band) ?? `${ink.trace}30`);
      }
    });
    legend(
      context,
      { ...box, x: box.x + 6, y: box.y + 12 },
      named.map((band) => [across.nameAt(band), this.#colourOf(band)]),
    );
  }

  drawCursor(context, cursor) {
    if (!this.#trends) return super.drawCursor(context, cursor);
    upright(
      context,
      cursor.y >= this.fall.y ? this.#trends.box : this.box,
      sharesIn(this.box, cursor).x,
      ink.cursor,
    );
  }

  // Among the trends, it is the line that is nearest.
  describeAt(point, levels) {
    if (!this.#trends || !this.isInside(point) || point.y < this.fall.y)
      return super.describeAt(point, levels);
    const { box, rows, count } = this.#trends;
    const row = rows[Math.round((1 - sharesIn(box, point).x) * (count - 1))];
    if (!row) return undefined;
    const distances = Array.from(row.overview.values, (value) =>
      Math.abs(this.yOf(value, levels, box) - point.y),
    );
    const column = distances.indexOf(Math.min(...distances));
    return `${this.across.nameAt(edgeOf(row.overview, column))},  ${levels.describe(row.overview.values[column])},  ${row.when}`;
  }
}
