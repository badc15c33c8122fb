// Turns the wheel, drags, pinches and keys on a canvas into zooms, moves, taps and a cursor.

export function listen(canvas, { zoom, move, showAll, point, tap }) {
  const pressed = new Map();
  let travelled = 0;
  const placeOf = (event) => ({ x: event.offsetX, y: event.offsetY });
  const middle = () => {
    const places = [...pressed.values()];
    const mean = (key) => places.reduce((sum, place) => sum + place[key], 0) / places.length;
    const [one, other = one] = places;
    return { x: mean("x"), y: mean("y"), spread: Math.hypot(one.x - other.x, one.y - other.y) };
  };

  canvas.addEventListener("pointerdown", (event) => {
    canvas.setPointerCapture(event.pointerId);
    pressed.set(event.pointerId, placeOf(event));
    travelled = pressed.size > 1 ? Infinity : 0;
    point(placeOf(event));
  });
  canvas.addEventListener("pointermove", (event) => {
    point(placeOf(event));
    if (!pressed.has(event.pointerId)) return;
    const before = middle();
    pressed.set(event.pointerId, placeOf(event));
    const after = middle();
    travelled += Math.hypot(after.x - before.x, after.y - before.y);
    move(before.x - after.x, before.y - after.y);
    if (before.spread > 0 && after.spread > 0) zoom(after.spread / before.spread, after);
  });
  for (const name of ["pointerup", "pointercancel"]) {
    canvas.addEventListener(name, (event) => pressed.delete(event.pointerId));
  }
  canvas.addEventListener("click", (event) => travelled < 5 && tap(placeOf(event)));
  // A finger leaves the cursor where it was lifted.
  canvas.addEventListener(
    "pointerleave",
    (event) => event.pointerType === "mouse" && point(undefined),
  );
  canvas.addEventListener("dblclick", showAll);
  canvas.addEventListener(
    "wheel",
    (event) => {
      event.preventDefault();
      zoom(
        2 ** (-event.deltaY / (event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 240 : 6)),
        placeOf(event),
      );
    },
    { passive: false },
  );

  const keys = {
    "+": () => zoom(2),
    "=": () => zoom(2),
    "-": () => zoom(0.5),
    0: showAll,
    ArrowLeft: () => move(-60, 0),
    ArrowRight: () => move(60, 0),
    ArrowUp: () => move(0, -60),
    ArrowDown: () => move(0, 60),
  };
  canvas.addEventListener("keydown", (event) => {
    if (!keys[event.key] || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    keys[event.key]();
  });
}
