// A product's events on its plot: a shaded band on the spectrum, and a line either side in the waterfall.
import { fill, ink, within } from "./drawing.js";

const margin = 3;
const lingeringRows = 5;
const labelWidth = 50;

function edges(box, window, { from, to }) {
  const [left, right] = [from, to].map((place) => box.x + box.width * window.shareOf(place));
  return { x: left - margin, width: right - left + 2 * margin };
}

// The newest row and the oldest. One that has not ended reaches to the top.
export function rowsOf(event, waterfall) {
  const newest =
    event.state === "end" ? waterfall.indexOf(event.first_sample + event.samples - 1) : 0;
  return [Math.max(0, newest), Math.max(0, waterfall.indexOf(event.first_sample))];
}

export function markSpectrum(context, box, window, waterfall, events) {
  const recent = events.filter((event) => rowsOf(event, waterfall)[0] < lingeringRows);
  within(context, box, () => {
    for (const event of recent)
      fill(context, { ...box, ...edges(box, window, event) }, `${ink.event}30`);
    context.fillStyle = ink.event;
    context.textAlign = "center";
    // Where labels would overlap, the strongest event has its own.
    const labelled = [];
    const strength = (event) => event.snr ?? event.level;
    for (const event of recent.sort((one, other) => strength(other) - strength(one))) {
      const { x, width } = edges(box, window, event);
      if (labelled.some((other) => Math.abs(other - x - width / 2) < labelWidth)) continue;
      labelled.push(x + width / 2);
      const text = event.snr ? `S/N ${event.snr.toFixed(1)}` : `+${event.level.toFixed(0)} dB`;
      context.fillText(text, x + width / 2, box.y + box.height - 8);
    }
  });
}

export function markWaterfall(context, box, window, waterfall, events, chosen) {
  within(context, box, () => {
    for (const event of events) {
      const [newest, oldest] = rowsOf(event, waterfall);
      const { x, width } = edges(box, window, event);
      const y = box.y + (newest - waterfall.back) * waterfall.rowHeight;
      const height = (oldest + 1 - newest) * waterfall.rowHeight;
      for (const side of [x, x + width - 1])
        fill(context, { x: Math.round(side), y: y - 1, width: 1, height: height + 2 }, ink.event);
      if (event.id !== chosen) continue;
      context.strokeStyle = "#fff";
      context.strokeRect(Math.round(x) - 4.5, y - 5.5, Math.round(width) + 9, height + 11);
    }
  });
}
