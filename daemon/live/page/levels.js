// How values become heights and colours: perhaps in decibels, in a range that follows the signal.
import { clamp, prettyUnit, si, ticks, writer } from "./format.js";

const stops = [
  [0, 8, 11, 24],
  [0.2, 20, 34, 92],
  [0.42, 26, 108, 176],
  [0.62, 52, 196, 176],
  [0.82, 246, 214, 72],
  [1, 255, 252, 235],
];

// As ImageData has them on a little-endian machine.
const palette = Uint32Array.from({ length: 256 }, (_, index) => {
  const share = index / 255;
  const next = Math.max(
    1,
    stops.findIndex(([at]) => at >= share),
  );
  const [below, above] = [stops[next - 1], stops[next]];
  const weight = (share - below[0]) / (above[0] - below[0]);
  const mix = (part) => Math.round(below[part] + weight * (above[part] - below[part]));
  return (255 << 24) | (mix(3) << 16) | (mix(2) << 8) | mix(1);
});

export class Levels {
  constructor(unit, logarithmic) {
    this.logarithmic = logarithmic;
    this.factor = unit.includes("^2") ? 10 : 20;
    // A histogram's colours are logarithmic too, but its values are read as the counts they are.
    this.isCount = unit === "frames";
    this.unit = prettyUnit(logarithmic && !this.isCount ? `dB(${unit})` : unit);
    this.inDecibels = logarithmic || unit.startsWith("dB");
    this.low = NaN;
    this.high = NaN;
    this.fixed = [];
  }

  of(value) {
    return this.logarithmic ? Math.max(-300, this.factor * Math.log10(Math.abs(value))) : value;
  }

  // As the user reads and types it.
  reading(level) {
    return this.isCount && this.logarithmic ? 10 ** (level / this.factor) : level;
  }

  asDecibels(value) {
    return this.inDecibels ? this.of(value) : this.factor * Math.log10(Math.abs(value));
  }

  // An end that is NaN follows the signal.
  fix(low, high) {
    this.fixed = low >= high ? [] : [low, high];
    this.low = this.high = NaN;
  }

  shareOf(value) {
    return (this.of(value) - this.low) / (this.high - this.low);
  }

  colourOf(value) {
    return palette[clamp(Math.floor(this.shareOf(value) * 256), 0, 255) || 0];
  }

  // It widens at once, and narrows only when much is unused.
  follow(lows, highs) {
    const stride = Math.ceil(lows.length / 512);
    const some = lows.filter((value, index) => index % stride === 0 && Number.isFinite(value));
    const sorted = some.map((value) => this.of(value)).sort((one, other) => one - other);
    const low = sorted[this.inDecibels ? Math.floor(sorted.length / 10) : 0] ?? 0;
    const greatest = highs.reduce(
      (best, value) => (value < Infinity ? Math.max(best, value) : best),
      -Infinity,
    );
    const high = Math.max(low, this.of(greatest));
    const span = this.inDecibels ? Math.max(high - low, 20) : high - low || Math.abs(high) || 1;
    const fits = low >= this.low && high <= this.high && this.high - this.low < 1.7 * span;
    if (!fits) [this.low, this.high] = [low - 0.12 * span, low + 1.1 * span];
    const [fixedLow, fixedHigh] = this.fixed.map((end) => (this.isCount ? this.of(end) : end));
    if (Number.isFinite(fixedLow))
      [this.low, this.high] = [fixedLow, this.high > fixedLow ? this.high : fixedLow + span];
    if (Number.isFinite(fixedHigh))
      [this.low, this.high] = [this.low < fixedHigh ? this.low : fixedHigh - span, fixedHigh];
  }

  describe(value) {
    if (this.isCount) return `${Math.round(value)} ${this.unit}`;
    const level = this.of(value);
    const text = this.inDecibels ? level.toFixed(1) : String(Number(level.toPrecision(4)));
    return `${text.replace("-", "−")} ${this.unit}`;
  }

  ticks(count) {
    const inDecades = this.isCount && this.logarithmic;
    const { step, values } = ticks(this.low, this.high, count, inDecades ? this.factor : 0);
    const { number } = writer("", Math.max(Math.abs(this.low), Math.abs(this.high)), step);
    const shareOf = (level) => (level - this.low) / (this.high - this.low);
    const textOf = (level) => (inDecades ? si(this.reading(level)) : number(level));
    return values.map((level) => ({ share: shareOf(level), text: textOf(level) }));
  }
}

export function colourBar(context, box) {
  const gradient = context.createLinearGradient(0, box.y + box.height, 0, box.y);
  for (const [at, ...parts] of stops) gradient.addColorStop(at, `rgb(${parts.join(" ")})`);
  context.fillStyle = gradient;
  context.fillRect(box.x, box.y, box.width, box.height);
}
