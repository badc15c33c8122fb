// Connects the buttons, the fields and the gestures to the scope.
import { sharesIn } from "./drawing.js";
import { find, isOn, setOn } from "./elements.js";
import { clamp } from "./format.js";
import { listen } from "./gestures.js";
import { indexAt } from "./window.js";

function gesturesOf(scope) {
  const steer = (change) => {
    if (scope.plot) change(scope.plot.across, "x");
    if (scope.plot?.down) change(scope.plot.down, "y");
  };
  const turned = (key, share) => (key === "y" && scope.plot.rises ? 1 - share : share);
  return {
    zoom: (factor, at) =>
      steer((window, key) =>
        window.zoom(factor, at && turned(key, clamp(sharesIn(scope.plot.box, at)[key], 0, 1))),
      ),
    move: (x, y) => {
      const { box, rises, waterfall } = scope.plot ?? {};
      steer((window, key) =>
        window.move(key === "x" ? x / box.width : (rises ? -y : y) / box.height),
      );
      if (waterfall && Math.abs(y) > Math.abs(x)) waterfall.back += y / waterfall.rowHeight;
    },
    showAll: () => steer((window) => window.showAll()),
    point: (place) => {
      scope.cursor = place;
    },
    tap: (place) => {
      const { plot, markers } = scope;
      const part = plot?.isMarkable && plot.parts.latest;
      if (!part || !plot.isInside(place) || place.y >= plot.fall.y) return;
      const at = plot.across.placeAt(sharesIn(plot.box, place).x);
      const column = indexAt(at, part.from, part.to, part.width);
      if (column !== undefined) markers.putOnColumn(part, column);
    },
  };
}

export function connect(scope) {
  const drawn =
    (action) =>
    (...values) => {
      action(...values);
      scope.redraw();
    };
  const on = (kind, actions) => {
    for (const [id, action] of Object.entries(actions))
      find(id).addEventListener(kind, drawn(action));
  };
  const toggle = (id, action) => () => {
    setOn(id, !isOn(id));
    action?.();
  };
  const withPlot = (action) => () => scope.plot && action(scope.plot, scope.levels);
  const setLevels = (low, high) => {
    [find("low").value, find("high").value] = [low, high];
    scope.chooseLevels();
  };
  const gestures = gesturesOf(scope);
  listen(
    find("plot"),
    Object.fromEntries(Object.entries(gestures).map(([name, action]) => [name, drawn(action)])),
  );
  on("change", {
    product: () => scope.choose(),
    channel: () => scope.begin(),
    plane: () => scope.begin(),
    also: ({ target }) => scope.toggleChannel(Number(target.value)),
    low: () => scope.chooseLevels(),
    high: () => scope.chooseLevels(),
  });
  on("input", {
    back: ({ target }) =>
      Object.assign(scope.plot?.waterfall ?? {}, { back: target.valueAsNumber }),
  });
  on("click", {
    decibels: toggle("decibels", () => setLevels("", "")),
    logarithmic: toggle(
      "logarithmic",
      withPlot((plot) => Object.assign(plot.across, { logarithmic: isOn("logarithmic") })),
    ),
    trends: toggle("trends"),
    hold: toggle("hold", () => scope.holds++),
    pause: toggle("pause"),
    auto: () =>
      setLevels(...["low", "high"].map((id) => (isOn("auto") ? find(id).placeholder : ""))),
    live: withPlot((plot) => Object.assign(plot.waterfall, { back: 0 })),
    "zoom-in": () => gestures.zoom(2),
    "zoom-out": () => gestures.zoom(0.5),
    "zoom-all": gestures.showAll,
    "marker-peak": withPlot((plot) => scope.markers.toPeak(plot)),
    "marker-next": withPlot((plot, levels) => scope.markers.toNext(plot, levels)),
    "marker-add": withPlot((plot, levels) => scope.markers.add(plot, levels)),
    "marker-clear": () => scope.markers.clear(),
    "save-picture": withPlot(() => scope.savePicture()),
    "save-values": withPlot(() => scope.saveValues()),
  });
  // A marker's line changes with each result, and so may be gone before a click has ended.
  on("pointerdown", {
    markers: ({ target }) => Object.assign(scope.markers, { active: Number(target.value ?? 0) }),
  });
  new ResizeObserver(() => scope.redraw()).observe(find("plot"));
  addEventListener("hashchange", () => location.reload());
}
