// The part of an axis that is in sight. Places count bins: bin i reaches from i to i + 1.
import { clamp, si, ticks, writer } from "./format.js";

const fewestBins = 8;

export class Window {
  #logarithmic = false;

  constructor(axis) {
    this.axis = axis;
    this.showAll();
  }

  // The first place whose frequency is above 0, if the axis is wide enough to be logarithmic.
  get firstPositive() {
    const { unit, values, start, step, size } = this.axis;
    const first = Math.max(0, Math.floor(-start / step + 0.5) + 1);
    const isWide = first + fewestBins < size && start + step * size > 3 * (start + step * first);
    return unit === "Hz" && !values && step > 0 && isWide ? first : undefined;
  }

  get logarithmic() {
    return this.#logarithmic;
  }

  set logarithmic(wanted) {
    this.#logarithmic = wanted && this.firstPositive !== undefined;
    this.show(this.from, this.to);
  }

  get span() {
    return this.to - this.from;
  }

  showAll() {
    this.show(0, this.axis.size);
  }

  show(from, to) {
    const [first, { size }] = [this.#logarithmic ? this.firstPositive : 0, this.axis];
    const span = clamp(
      to - Math.max(from, first) || size,
      Math.min(fewestBins, size),
      size - first,
    );
    this.from = clamp(from || 0, first, size - span);
    this.to = this.from + span;
  }

  // Distances on the screen are those between these.
  #stretched(place) {
    return this.#logarithmic ? Math.log(Math.max(this.valueAt(place), 1e-9)) : place;
  }

  placeAt(share) {
    const [left, right] = [this.#stretched(this.from), this.#stretched(this.to)];
    const at = left + share * (right - left);
    return this.#logarithmic ? this.placeOf(Math.exp(at)) : at;
  }

  shareOf(place) {
    const left = this.#stretched(this.from);
    return (this.#stretched(place) - left) / (this.#stretched(this.to) - left);
  }

  valueAt(place) {
    const { values, start, step, size } = this.axis;
    return values ? values[clamp(Math.floor(place), 0, size - 1)] : start + step * (place - 0.5);
  }

  placeOf(value) {
    return (value - this.axis.start) / this.axis.step + 0.5;
  }

  // What is at `anchor`, as a share of the width, stays there.
  zoom(factor, anchor = 0.5) {
    if (factor > 1 && this.span <= fewestBins) return;
    const [from, to] = [anchor - anchor / factor, anchor + (1 - anchor) / factor];
    const beyond = Math.max(0, -this.placeAt(from));
    this.show(this.placeAt(from) + beyond, this.placeAt(to) + (this.#logarithmic ? 0 : beyond));
  }

  move(share) {
    const first = this.#logarithmic ? this.firstPositive : 0;
    const by = clamp(share, this.shareOf(first), this.shareOf(this.axis.size) - 1);
    this.show(this.placeAt(by), this.placeAt(1 + by));
  }

  writer(resolution) {
    const largest = Math.max(Math.abs(this.valueAt(this.from)), Math.abs(this.valueAt(this.to)));
    return writer(this.axis.unit, largest, resolution);
  }

  // Of an axis that lists its places.
  nameAt(place) {
    const { labels, unit } = this.axis;
    const value = this.valueAt(place);
    return (
      labels?.[Math.floor(place)] ??
      (unit === "Hz" ? si(value, unit) : String(Number(value.toPrecision(4))))
    );
  }

  // The middle of some bins, with no more digits than their width allows.
  describe(first, end) {
    const { name, values, labels, step } = this.axis;
    if (values || labels) return `${labels ? "" : `${name} `}${this.nameAt((first + end - 1) / 2)}`;
    const value = this.valueAt((first + end) / 2);
    const resolution = (step * (end - first)) / (this.axis.unit ? 2 : 1);
    const { number, unit } = this.#logarithmic
      ? writer(this.axis.unit, value, resolution)
      : this.writer(resolution);
    return unit ? `${number(value)} ${unit}` : `${name} ${number(value)}`;
  }

  // Between two values of the axis.
  distance(apart) {
    const { values, step, unit } = this.axis;
    const written = writer(unit, Math.abs(apart), (values ? apart / 100 : step / 2) || 1);
    return `${written.number(apart)} ${written.unit}`.trim();
  }

  ticks(count) {
    const { step: binWidth, unit, name, values: listed, labels: named } = this.axis;
    const [low, high] = [this.valueAt(this.from), this.valueAt(this.to)];
    if (named || this.axis.edges) return { marks: this.#listedMarks(count), unit: name };
    if (listed) return { marks: this.#nearestMarks(low, high, count), unit: name };
    if (this.#logarithmic && high > 8 * low)
      return { marks: this.#decadeMarks(low, high, count), unit };
    const { step, values } = ticks(low, high, count, unit ? 0 : Math.abs(binWidth));
    const labels = this.writer(step);
    const marks = values.map((value) => ({
      share: this.shareOf(this.placeOf(value)),
      text: labels.number(value),
    }));
    return { marks, unit: labels.unit || name };
  }

  #listedMarks(count) {
    const stride = Math.ceil(this.span / Math.max(count, 1));
    const marks = [];
    for (let place = stride * Math.ceil(this.from / stride); place < this.to; place += stride)
      marks.push({ share: this.shareOf(place + 0.5), text: this.nameAt(place) });
    return marks;
  }

  // Round values, each at the listed place that is nearest to it. Those that would crowd are left out.
  #nearestMarks(low, high, count) {
    const { values } = this.axis;
    const marks = [];
    for (const value of ticks(low, high, count).values) {
      const distances = values.map((each) => Math.abs(each - value));
      const place = distances.reduce((best, each, at) => (each < distances[best] ? at : best), 0);
      const share = this.shareOf(place + 0.5);
      if (!(Math.abs(share - marks.at(-1)?.share) < 0.7 / count))
        marks.push({ share, text: String(Number(value.toPrecision(6))) });
    }
    return marks;
  }

  #decadeMarks(low, high, count) {
    const factors = 3 * Math.log10(high / low) <= count ? [1, 2, 5] : [1];
    const marks = [];
    for (let decade = 10 ** Math.floor(Math.log10(low)); decade < high; decade *= 10) {
      for (const value of factors.map((factor) => factor * decade)) {
        const text = value < 1 ? String(Number(value.toPrecision(2))) : si(value).replace(" ", "");
        if (value >= low && value <= high)
          marks.push({ share: this.shareOf(this.placeOf(value)), text });
      }
    }
    return marks;
  }
}

// The first bin of a part's column. It is the same sum as the daemon's.
export function edgeOf(part, column) {
  return part.from + Math.floor(((part.to - part.from) * column) / part.width);
}

export function rowEdgeOf(part, row) {
  return part.top + Math.floor(((part.bottom - part.top) * row) / part.height);
}

// The column, or the row, that holds a place. Outside the part there is none.
export function indexAt(place, first, end, count) {
  if (place < first || place >= end) return undefined;
  return Math.ceil(((Math.floor(place) - first + 1) * count) / (end - first)) - 1;
}
