// The rows of the recent past, the newest on top. Each keeps all of the band coarsely, and finely
// what was in sight when it came.
import { fill, ink, label } from "./drawing.js";
import { edgeOf } from "./window.js";

const mostRows = 1200;
const rowHeight = 1;

// Each pixel takes the greatest of the columns that touch it, so none is lost between two.
function spread(part, window, pixels) {
  const scale = pixels.length / window.span;
  let written = -1;
  for (let column = 0; column < part.width; column++) {
    const first = Math.floor((edgeOf(part, column) - window.from) * scale);
    const end = Math.max(first + 1, Math.floor((edgeOf(part, column + 1) - window.from) * scale));
    for (let pixel = Math.max(first, 0); pixel < Math.min(end, pixels.length); pixel++) {
      if (pixel > written || part.values[column] > pixels[pixel])
        pixels[pixel] = part.values[column];
      written = pixel;
    }
  }
}

export class Waterfall {
  rows = [];
  #canvas = document.createElement("canvas");
  #unpainted = 0;
  #paintedFor = "";

  add(row) {
    this.rows.unshift(row);
    this.rows.length = Math.min(this.rows.length, mostRows);
    this.#unpainted++;
  }

  rowAt(box, y) {
    return this.rows[Math.floor((y - box.y) / rowHeight)];
  }

  draw(context, box, window, levels, scale) {
    this.#paint(Math.round(box.width * scale), Math.ceil(box.height / rowHeight), window, levels);
    fill(context, box, ink.ground);
    context.imageSmoothingEnabled = false;
    context.drawImage(this.#canvas, box.x, box.y, box.width, this.#canvas.height * rowHeight);
    this.rows.slice(0, this.#canvas.height).forEach((row, index) => {
      const y = box.y + index * rowHeight;
      if (row.followsBreak)
        fill(context, { x: box.x - 5, y: y + 1, width: 12, height: 2 }, ink.break);
      if (index % 60 === 8) label(context, row.label, box.x - 6, y, "right");
    });
  }

  #paint(width, height, window, levels) {
    const canvas = this.#canvas;
    const context = canvas.getContext("2d");
    const wanted = [width, height, window.from, window.to, levels.low, levels.high].join();
    if (wanted !== this.#paintedFor) {
      [this.#paintedFor, this.#unpainted] = [wanted, this.rows.length];
      [canvas.width, canvas.height] = [width, height];
    }
    const count = Math.min(this.#unpainted, height, this.rows.length);
    this.#unpainted = 0;
    if (count === 0) return;
    const image = context.createImageData(width, count);
    const colours = new Uint32Array(image.data.buffer);
    const pixels = new Float32Array(width);
    for (const [index, { overview, peak }] of this.rows.slice(0, count).entries()) {
      const isFiner = (peak.to - peak.from) / peak.width <= overview.to / overview.width;
      if (!isFiner || peak.from > window.from || peak.to < window.to)
        spread(overview, window, pixels);
      if (isFiner) spread(peak, window, pixels);
      for (let x = 0; x < width; x++) colours[index * width + x] = levels.colourOf(pixels[x]);
    }
    context.drawImage(canvas, 0, count);
    context.putImageData(image, 0, 0);
  }
}
