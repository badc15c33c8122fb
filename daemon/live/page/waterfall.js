// The rows of the recent past, the newest on top. Each keeps all of the band coarsely, and for a
// while also finely what was in sight when it came.
import { fill, ink, label } from "./drawing.js";
import { clamp } from "./format.js";
import { edgeOf } from "./window.js";

const mostRows = 6000;
const mostFineRows = 1000;
const rowMilliseconds = 100; // As in the daemon's own past.

// Each pixel takes the greatest of the columns that touch it, so none is lost between two.
function spread(part, window, pixels) {
  let written = -1;
  let right = Math.floor(window.shareOf(edgeOf(part, 0)) * pixels.length);
  for (let column = 0; column < part.width; column++) {
    const first = right;
    right = Math.floor(window.shareOf(edgeOf(part, column + 1)) * pixels.length);
    for (
      let pixel = Math.max(first, 0);
      pixel < Math.min(Math.max(first + 1, right), pixels.length);
      pixel++
    ) {
      if (pixel > written || part.values[column] > pixels[pixel])
        pixels[pixel] = part.values[column];
      written = pixel;
    }
  }
}

function raise(part, other) {
  other.values.forEach((value, index) => {
    if (value > part.values[index]) part.values[index] = value;
  });
}

export class Waterfall {
  rows = [];
  rowHeight = 2;
  #back = 0;
  #canvas = document.createElement("canvas");
  #painted = { rows: [] };

  // How many rows lie above the one at the top.
  get back() {
    return this.#back;
  }

  set back(rows) {
    this.#back = clamp(Math.round(rows), 0, Math.max(0, this.rows.length - 1));
  }

  add(row) {
    const [top] = this.rows;
    const now = performance.now();
    if (
      now - top?.began < rowMilliseconds &&
      ["from", "to", "width"].every((key) => top.peak[key] === row.peak[key])
    ) {
      for (const part of ["overview", "peak"]) raise(row[part], top[part]);
      this.rows[0] = {
        ...row,
        began: top.began,
        followsBreak: top.followsBreak || row.followsBreak,
      };
      return;
    }
    this.rows.unshift({ ...row, began: now });
    this.rows.length = Math.min(this.rows.length, mostRows);
    if (this.rows[mostFineRows]) this.rows[mostFineRows].peak = undefined;
    if (this.back > 0) this.back++;
  }

  // The newest comes first in them too.
  addPast(rows) {
    const oldest = this.rows.at(-1)?.firstSample ?? Infinity;
    this.rows.push(...rows.filter(({ firstSample }) => firstSample < oldest));
  }

  // The oldest row whose results reach past that sample. It is -1 if none does yet.
  indexOf(sample) {
    let [low, high] = [0, this.rows.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.rows[middle].endSample > sample) low = middle + 1;
      else high = middle;
    }
    return low - 1;
  }

  rowAt(box, y) {
    return this.rows[this.back + Math.floor((y - box.y) / this.rowHeight)];
  }

  // Few rows are drawn taller, so that a slow product does not leave the plot empty.
  inSight(box) {
    this.rowHeight = clamp(Math.floor(box.height / Math.max(this.rows.length, 1) / 2), 2, 12);
    return this.rows.slice(this.back, this.back + Math.ceil(box.height / this.rowHeight));
  }

  draw(context, box, window, levels, scale) {
    const rows = this.inSight(box);
    this.#paint(
      Math.round(box.width * scale),
      Math.ceil(box.height / this.rowHeight),
      rows,
      window,
      levels,
    );
    fill(context, box, ink.ground);
    context.imageSmoothingEnabled = false;
    context.drawImage(this.#canvas, box.x, box.y, box.width, this.#canvas.height * this.rowHeight);
    rows.forEach((row, index) => {
      const y = box.y + index * this.rowHeight;
      if (row.followsBreak)
        fill(context, { x: box.x - 5, y: y + this.rowHeight, width: 12, height: 2 }, ink.break);
      if (index % Math.ceil(60 / this.rowHeight) === 0)
        label(context, row.label, box.x - 6, y + 6, "right");
    });
  }

  // Rows that are painted already are only moved.
  #paint(width, height, rows, window, levels) {
    const canvas = this.#canvas;
    const context = canvas.getContext("2d");
    const terms = [
      width,
      height,
      window.from,
      window.to,
      window.logarithmic,
      levels.low,
      levels.high,
      levels.unit,
    ].join();
    if (terms !== this.#painted.terms) {
      [canvas.width, canvas.height] = [width, height];
      this.#painted = { terms, rows: [] };
    }
    const kept = rows.indexOf(this.#painted.rows[1]);
    const count = kept >= 1 ? kept : rows.length;
    const isSame = rows[0] === this.#painted.rows[0] && rows.length === this.#painted.rows.length;
    const hasGrown = rows.length > this.#painted.rows.length + kept - 1;
    this.#painted.rows = rows;
    if (isSame || count === 0) return;
    if (kept > 1) context.drawImage(canvas, 0, kept - 1);
    if (count === rows.length) context.clearRect(0, 0, width, height);
    const fresh = hasGrown ? rows : rows.slice(0, count);
    const image = context.createImageData(width, fresh.length);
    const colours = new Uint32Array(image.data.buffer);
    const pixels = new Float32Array(width);
    for (const [index, { overview, peak }] of fresh.entries()) {
      const isFiner = peak && (peak.to - peak.from) / peak.width <= overview.to / overview.width;
      if (!isFiner || peak.from > window.from || peak.to < window.to)
        spread(overview, window, pixels);
      if (isFiner) spread(peak, window, pixels);
      for (let x = 0; x < width; x++) colours[index * width + x] = levels.colourOf(pixels[x]);
    }
    context.putImageData(image, 0, 0);
  }
}
