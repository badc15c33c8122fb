// The part of an axis that is in sight. Places count bins: bin i reaches from i to i + 1.
import { clamp, ticks, writer } from "./format.js";

const fewestBins = 8;

export class Window {
  constructor(axis) {
    this.axis = axis;
    this.showAll();
  }

  showAll() {
    this.from = 0;
    this.to = this.axis.size;
  }

  get span() {
    return this.to - this.from;
  }

  placeAt(share) {
    return this.from + share * this.span;
  }

  shareOf(place) {
    return (place - this.from) / this.span;
  }

  valueAt(place) {
    return this.axis.start + this.axis.step * (place - 0.5);
  }

  // What is at `anchor`, as a share of the width, stays there.
  zoom(factor, anchor = 0.5) {
    const span = clamp(this.span / factor, Math.min(fewestBins, this.axis.size), this.axis.size);
    this.from = clamp(this.placeAt(anchor) - anchor * span, 0, this.axis.size - span);
    this.to = this.from + span;
  }

  move(share) {
    const span = this.span;
    this.from = clamp(this.from + share * span, 0, this.axis.size - span);
    this.to = this.from + span;
  }

  writer(resolution) {
    const largest = Math.max(Math.abs(this.valueAt(this.from)), Math.abs(this.valueAt(this.to)));
    return writer(this.axis.unit, largest, resolution);
  }

  // The middle of some bins, with no more digits than their width allows.
  describe(first, end) {
    const { number, unit } = this.writer(
      (this.axis.step * (end - first)) / (this.axis.unit ? 2 : 1),
    );
    const text = number(this.valueAt((first + end) / 2));
    return unit ? `${text} ${unit}` : `${this.axis.name} ${text}`;
  }

  ticks(count) {
    const { start, step: binWidth, unit, name } = this.axis;
    const least = unit ? 0 : Math.abs(binWidth);
    const { step, values } = ticks(this.valueAt(this.from), this.valueAt(this.to), count, least);
    const labels = this.writer(step);
    const marks = values.map((value) => ({
      share: this.shareOf((value - start) / binWidth + 0.5),
      text: labels.number(value),
    }));
    return { marks, unit: labels.unit || name };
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
