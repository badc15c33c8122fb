// A product of two axes, or a plane of one of three, as an image. Its first row is on top, but
// the levels of a `histogram` rise upwards. A `fold` has its profile at the side.
import {
  fill,
  ink,
  label,
  labelAcross,
  level,
  sharesIn,
  stroke,
  upright,
  within,
} from "./drawing.js";
import { colourBar } from "./levels.js";
import { edgeOf, indexAt, rowEdgeOf, Window } from "./window.js";

export class ImagePlot {
  parts = {};
  #canvas = document.createElement("canvas");
  #painted = {};

  constructor(description) {
    [this.down, this.across] = description.axes.slice(-2).map((axis) => new Window(axis));
    this.rises = this.down.axis.name === "level";
    this.hasProfile = this.down.axis.name === "phase";
  }

  #downwards(share) {
    return this.rises ? 1 - share : share;
  }

  layOut(width, height) {
    this.profileWidth = this.hasProfile ? Math.round(0.2 * width) : 0;
    this.box = { x: 62, y: 22, width: width - 62 - 66 - this.profileWidth, height: height - 46 };
  }

  // Never more values than pixels, since scaling down here could drop a bright one.
  wanted() {
    const { across, down, box } = this;
    return {
      from: Math.floor(across.from),
      to: Math.ceil(across.to),
      top: Math.floor(down.from),
      bottom: Math.ceil(down.to),
      width: Math.floor(box.width),
      height: Math.floor(box.height),
    };
  }

  take({ parts, greatest }) {
    this.greatest = greatest;
    this.parts = { ...this.parts, ...parts };
  }

  draw(context, { levels, cursor }) {
    const { box } = this;
    fill(context, box, ink.ground);
    labelAcross(context, box, this.across);
    const { marks, unit } = this.down.ticks(box.height / 44);
    for (const { share, text } of marks)
      label(context, text, box.x - 6, box.y + this.#downwards(share) * box.height, "right");
    label(context, unit, 0, 8, "left");
    if (!this.parts.latest) return;
    within(context, box, () => this.#drawImage(context, levels));
    if (this.hasProfile) this.#drawProfile(context);
    const bar = { ...box, x: box.x + box.width + this.profileWidth + 8, width: 8 };
    colourBar(context, bar);
    label(context, levels.unit, bar.x + 58, 8, "right");
    for (const { share, text } of levels.ticks(box.height / 44)) {
      label(context, text, bar.x + 13, bar.y + (1 - share) * bar.height, "left");
    }
    if (!cursor || !this.describeAt(cursor, levels)) return;
    upright(context, box, sharesIn(box, cursor).x, ink.cursor);
    level(context, box, sharesIn(box, cursor).y, ink.cursor);
  }

  #drawImage(context, levels) {
    const { box, across, down } = this;
    const part = this.parts.latest;
    if (this.#painted.part !== part || this.#painted.fixed !== levels.fixed) {
      this.#painted = { part, fixed: levels.fixed };
      // A level that one frame has had must show beside one that all have.
      levels.follow(this.rises ? [0.5] : part.values, part.values);
      const image = new ImageData(part.width, part.height);
      const colours = new Uint32Array(image.data.buffer);
      for (let index = 0; index < colours.length; index++)
        colours[index] = levels.colourOf(part.values[index]);
      [this.#canvas.width, this.#canvas.height] = [part.width, part.height];
      this.#canvas.getContext("2d").putImageData(image, 0, 0);
    }
    context.imageSmoothingEnabled = false;
    if (this.rises) context.transform(1, 0, 0, -1, 0, 2 * box.y + box.height);
    context.drawImage(
      this.#canvas,
      box.x + box.width * across.shareOf(part.from),
      box.y + box.height * down.shareOf(part.top),
      (box.width * (part.to - part.from)) / across.span,
      (box.height * (part.bottom - part.top)) / down.span,
    );
  }

  // The mean of each row.
  #drawProfile(context) {
    const part = this.parts.latest;
    const box = { ...this.box, x: this.box.x + this.box.width + 6, width: this.profileWidth - 6 };
    const means = Array.from({ length: part.height }, (_, row) => {
      const values = part.values
        .subarray(row * part.width, (row + 1) * part.width)
        .filter(Number.isFinite);
      return values.reduce((sum, value) => sum + value, 0) / values.length;
    });
    const [low, high] = [Math.min, Math.max].map((most) => most(...means.filter(Number.isFinite)));
    const points = means.map((mean, row) => [
      box.x + box.width * (0.05 + (0.9 * (mean - low)) / (high - low || 1)),
      box.y + box.height * this.down.shareOf((rowEdgeOf(part, row) + rowEdgeOf(part, row + 1)) / 2),
    ]);
    fill(context, box, ink.ground);
    label(context, "profile", box.x, 8, "left");
    within(context, box, () => stroke(context, points, ink.trace));
  }

  #describe(row, column, levels) {
    const part = this.parts.latest;
    return [
      this.down.describe(rowEdgeOf(part, row), rowEdgeOf(part, row + 1)),
      this.across.describe(edgeOf(part, column), edgeOf(part, column + 1)),
      levels.describe(part.values[row * part.width + column]),
    ].join(",  ");
  }

  describePeak(levels) {
    if (!this.greatest) return undefined;
    const { row, column, value } = this.greatest;
    const place = [this.down.describe(row, row + 1), this.across.describe(column, column + 1)];
    return [...place, levels.describe(value ?? Infinity)].join(",  ");
  }

  describeAt(point, levels) {
    const part = this.parts.latest;
    if (!part || !point) return undefined;
    const { x, y } = sharesIn(this.box, point);
    const column = indexAt(this.across.placeAt(x), part.from, part.to, part.width);
    const row = indexAt(this.down.placeAt(this.#downwards(y)), part.top, part.bottom, part.height);
    return row === undefined || column === undefined
      ? undefined
      : this.#describe(row, column, levels);
  }
}
