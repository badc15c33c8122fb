// The results of `peaks`, as a table with a bar for each level.
import { fill, ink, label } from "./drawing.js";
import { Window } from "./window.js";

const lineHeight = 26;

function hertz(value) {
  const power = Math.max(0, Math.min(3, Math.floor(Math.log10(Math.abs(value)) / 3)));
  return `${Number((value / 1000 ** power).toPrecision(7))} ${["", "k", "M", "G"][power]}Hz`;
}

export class PeakTable {
  parts = {};

  constructor(description) {
    [this.down, this.across] = description.axes.slice(-2).map((axis) => new Window(axis));
  }

  layOut(width, height) {
    this.box = { x: 0, y: 4, width, height: height - 4 };
  }

  wanted() {
    return { width: 2, height: this.down.axis.size };
  }

  take({ parts }) {
    this.parts = { ...this.parts, ...parts };
  }

  draw(context, { levels }) {
    const { box } = this;
    fill(context, box, ink.ground);
    const values = this.parts.latest?.values ?? [];
    const heights = values.filter((_, index) => index % 2 === 1);
    levels.follow(heights, heights);
    context.font = "13px system-ui, sans-serif";
    heights.slice(0, box.height / lineHeight).forEach((value, index) => {
      const y = box.y + (index + 0.6) * lineHeight;
      label(context, index + 1, 30, y, "right");
      label(context, hertz(values[2 * index]), 140, y, "right");
      label(context, levels.describe(value), 156, y, "left");
      fill(
        context,
        {
          x: 280,
          y: y - 7,
          width: (box.width - 290) * Math.max(0, levels.shareOf(value)),
          height: 14,
        },
        `${ink.trace}b8`,
      );
    });
  }

  describePeak(levels) {
    const values = this.parts.latest?.values;
    return values && `${hertz(values[0])},  ${levels.describe(values[1])}`;
  }

  describeAt() {
    return undefined;
  }
}
