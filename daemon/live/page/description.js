// What the page makes of a product's description.
import { duration, si } from "./format.js";

export function factsOf(
  { axes, samples_per_result: samples, sample_rate: rate, rate_is_known },
  share,
) {
  const facts = [`${axes.map(({ size }) => size).join(" × ")} values`];
  if (axes.length === 1 && axes[0].unit === "Hz" && !axes[0].values)
    facts[0] += `, ${si(Math.abs(axes[0].step), "Hz")} apart`;
  if (samples && rate_is_known !== false) facts.push(`a result every ${duration(samples / rate)}`);
  if (axes.length === 1 && share < 0.98) {
    facts.push(
      `max-hold and waterfall see ${Number((100 * share).toPrecision(2))}% of the results`,
    );
  }
  return facts.join(" · ");
}

// The description as one channel has it: a subband adds its own frequency to those of the frame.
export function ofChannel(description, channel) {
  let offset = 0;
  let rest = channel;
  const axes = description.channel_axes ?? [];
  for (const { unit, size, start, step, roll, values } of axes.toReversed()) {
    const place = rest % size;
    rest = (rest - place) / size;
    if (unit === "Hz") offset += values?.[place] ?? start + step * ((place + size - roll) % size);
  }
  const last = description.axes.at(-1);
  if (last.unit !== "Hz") return description;
  return {
    ...description,
    axes: description.axes.with(
      -1,
      last.values
        ? { ...last, values: last.values.map((value) => value + offset) }
        : { ...last, start: last.start + offset },
    ),
  };
}
