// The few strokes that both plots are made of. Sizes are in CSS pixels.

export const ink = {
  ground: "#080b12",
  grid: "#1d2636",
  label: "#93a0b5",
  trace: "#56c8ff",
  hold: "#f5a742",
  cursor: "#ffffffa0",
  break: "#fb7185",
  event: "#4ade80",
  mask: "#fb7185",
  others: ["#c084fc", "#a3e635", "#f472b6", "#fde047", "#2dd4bf", "#fb923c", "#818cf8", "#56c8ff"],
};

export function label(context, text, x, y, align) {
  context.fillStyle = ink.label;
  context.textAlign = align;
  context.fillText(text, x, y);
}

export function fill(context, box, colour) {
  context.fillStyle = colour;
  context.fillRect(box.x, box.y, box.width, box.height);
}

export function upright(context, box, share, colour) {
  fill(context, { ...box, x: Math.round(box.x + share * box.width), width: 1 }, colour);
}

export function level(context, box, share, colour) {
  fill(context, { ...box, y: Math.round(box.y + share * box.height), height: 1 }, colour);
}

export function within(context, box, draw) {
  context.save();
  context.beginPath();
  context.rect(box.x, box.y, box.width, box.height);
  context.clip();
  draw();
  context.restore();
}

// Under the box, with the unit to its left. Returns the marks.
export function labelAcross(context, box, window) {
  const widest = Math.max(
    0,
    ...window.ticks(10).marks.map(({ text }) => context.measureText(text).width),
  );
  const { marks, unit } = window.ticks(box.width / (widest + 28));
  const y = box.y + box.height + 12;
  for (const { share, text } of marks) {
    const [x, half] = [box.x + share * box.width, context.measureText(text).width / 2];
    if (x - half > box.x - 6 && x + half < box.x + box.width + 6)
      label(context, text, x, y, "center");
  }
  context.textAlign = "right";
  context.fillStyle = ink.label;
  context.fillText(unit, box.x - 12, y, box.x - 12);
  return marks;
}

// Points that are not finite break the line.
export function stroke(context, points, colour) {
  context.beginPath();
  points.forEach(([x, y], index) => {
    if (Number.isFinite(y))
      context[Number.isFinite(points[index - 1]?.[1]) ? "lineTo" : "moveTo"](x, y);
  });
  context.strokeStyle = colour;
  context.stroke();
}

// Each entry is a name and its colour. They stand in a row, as far as there is room.
export function legend(context, box, entries) {
  context.textAlign = "left";
  let x = box.x;
  for (const [name, colour] of entries) {
    const { width } = context.measureText(name);
    if (x + width > box.x + box.width) return;
    context.fillStyle = colour;
    context.fillText(name, x, box.y);
    x += width + 14;
  }
}

// The lines of a grid, and their levels to its left.
export function labelLevels(context, box, levels) {
  for (const { share, text } of levels.ticks(box.height / 36)) {
    level(context, box, 1 - share, ink.grid);
    label(context, text, box.x - 6, box.y + (1 - share) * box.height, "right");
  }
}

export function sharesIn(box, point) {
  return { x: (point.x - box.x) / box.width, y: (point.y - box.y) / box.height };
}
