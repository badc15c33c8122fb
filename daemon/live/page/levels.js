// How values become heights and colours: perhaps in decibels, in a range that follows the signal.
import { clamp, ticks, writer } from "./format.js";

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
    this.unit = (logarithmic ? `dB(${unit})` : unit).replaceAll("^2", "²");
    this.inDecibels = this.unit.startsWith("dB");
    this.low = NaN;
    this.high = NaN;
  }

  of(value) {
    return this.logarithmic ? Math.max(-300, this.factor * Math.log10(Math.abs(value))) : value;
  }

  shareOf(value) {
    return (this.of(value) - this.low) / (this.high - this.low);
  }

  colourOf(value) {
    return palette[clamp(Math.floor(this.shareOf(value) * 256), 0, 255) || 0];
  }

  // It widens at once, and narrows only when much is unused. True if it has changed.
  follow(lows, highs) {
    const stride = Math.ceil(lows.length / 512);
    const some = lows.filter((value, index) => index % stride === 0 && Number.isFinite(value));
    const sorted = some.map((value) => this.of(value)).sort();
    const low = sorted[this.inDecibels ? Math.floor(sorted.length / 10) : 0] ?? 0;
    const greatest = highs.reduce(
      (best, value) => (value < Infinity ? Math.max(best, value) : best),
      -Infinity,
    );
    const high = Math.max(low, this.of(greatest));
    const span = this.inDecibels ? Math.max(high - low, 20) : high - low || Math.abs(high) || 1;
    const fits = low >= this.low && high <= this.high && this.high - this.low < 1.7 * span;
    if (fits) return false;
    this.low = low - 0.12 * span;
    this.high = low + 1.1 * span;
    return true;
  }

  describe(value) {
    const level = this.of(value);
    const text = this.inDecibels ? level.toFixed(1) : String(Number(level.toPrecision(4)));
    return `${text.replace("-", "−")} ${this.unit}`;
  }

  ticks(count) {
    const { step, values } = ticks(this.low, this.high, count);
    const { number } = writer("", Math.max(Math.abs(this.low), Math.abs(this.high)), step);
    const shareOf = (level) => (level - this.low) / (this.high - this.low);
    return values.map((level) => ({ share: shareOf(level), text: number(level) }));
  }
}

export function colourBar(context, box) {
  const gradient = context.createLinearGradient(0, box.y + box.height, 0, box.y);
  for (const [at, ...parts] of stops) gradient.addColorStop(at, `rgb(${parts.join(" ")})`);
  context.fillStyle = gradient;
  context.fillRect(box.x, box.y, box.width, box.height);
}
