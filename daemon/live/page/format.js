// Numbers as people read them, and where to put an axis's ticks.

const prefixes = ["p", "n", "µ", "m", "", "k", "M", "G", "T"];

export function clamp(value, least, most) {
  return Math.min(Math.max(value, least), most);
}

function prefixPower(value) {
  return value ? clamp(Math.floor(Math.log10(Math.abs(value)) / 3), -4, 4) : 0;
}

export function si(value, unit = "") {
  const power = Math.max(prefixPower(value), unit === "s" || unit === "Hz" ? -4 : 0);
  return `${Number((value / 1000 ** power).toPrecision(3))} ${prefixes[power + 4]}${unit}`.trim();
}

export function duration(seconds) {
  if (seconds < 60) return si(seconds, "s");
  if (seconds < 7200) return `${Math.round(seconds / 60)} min`;
  if (seconds < 172800) return `${Math.round(seconds / 3600)} h`;
  return `${Math.round(seconds / 86400)} days`;
}

export function prettyUnit(unit) {
  return unit.replaceAll("^2", "²");
}

// Writes values up to `largest` in one unit, with enough digits to tell `resolution` apart.
export function writer(unit, largest, resolution) {
  const power = unit === "Hz" || unit === "s" ? prefixPower(largest) : 0;
  const factor = 1000 ** power;
  const decimals = Math.max(0, Math.ceil(-Math.log10(Math.abs(resolution) / factor) - 1e-9));
  const plain = decimals <= 12 && (power !== 0 || decimals <= 5) && largest / factor < 1e7;
  const digits = clamp(Math.ceil(Math.log10(largest / Math.abs(resolution))) || 0, 0, 12);
  const number = (value) => {
    const text = plain
      ? (value / factor).toFixed(decimals)
      : (value / factor).toExponential(digits);
    return Number(text) === 0 ? text.replace("-", "") : text.replace("-", "−");
  };
  return { number, unit: prefixes[power + 4] + prettyUnit(unit) };
}

// Round values between two ends, at most `count` of them.
export function ticks(one, other, count, leastStep = 0) {
  const [low, high] = [Math.min(one, other), Math.max(one, other)];
  const rough = Math.max((high - low) / Math.max(count, 1), leastStep);
  const decade = 10 ** Math.floor(Math.log10(rough));
  const step = decade * [1, 2, 5, 10].find((factor) => factor * decade >= rough);
  const first = Math.ceil(low / step);
  const length = clamp(Math.floor(high / step) - first + 1, 0, 50) || 0;
  return { step, values: Array.from({ length }, (_, index) => (first + index) * step) };
}
