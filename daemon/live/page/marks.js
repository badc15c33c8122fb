// The events of `detect`: a shaded band on the spectrum, and a line either side in the waterfall.
import { fill, ink, within } from "./drawing.js";

const margin = 3;
const lingeringRows = 15;
const mostLabels = 12;

function edges(box, window, { from, to }) {
  const [left, right] = [from, to].map((place) => box.x + box.width * window.shareOf(place));
  return { x: left - margin, width: right - left + 2 * margin };
}

export function markSpectrum(context, box, window, rows) {
  const recent = rows.slice(0, lingeringRows).flatMap((row) => row.events);
  const events = [...new Map(recent.reverse().map((event) => [event.id, event])).values()];
  within(context, box, () => {
    for (const event of events)
      fill(context, { ...box, ...edges(box, window, event) }, `${ink.event}30`);
    context.fillStyle = ink.event;
    context.textAlign = "center";
    for (const event of events.length <= mostLabels ? events : []) {
      const { x, width } = edges(box, window, event);
      context.fillText(`+${event.level.toFixed(0)} dB`, x + width / 2, box.y + box.height - 8);
    }
  });
}

export function markWaterfall(context, box, window, rows) {
  within(context, box, () => {
    rows.slice(0, box.height).forEach((row, index) => {
      for (const event of row.events) {
        const { x, width } = edges(box, window, event);
        for (const side of [x, x + width - 1])
          fill(context, { x: Math.round(side), y: box.y + index, width: 1, height: 4 }, ink.event);
      }
    });
  });
}
