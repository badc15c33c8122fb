// The view as a link, a picture or a table.
import { make } from "./elements.js";
import { edgeOf, rowEdgeOf } from "./window.js";

// "#stream/product?channel=1&bins=100,200"
export function readAddress() {
  const [product, query] = location.hash.slice(1).split("?");
  const keys = new URLSearchParams(query);
  const numbers = (key) =>
    keys.get(key)
      ? keys
          .get(key)
          .split(",")
          .map((text) => (text ? Number(text) : NaN))
      : [];
  return { product, numbers };
}

// Each of `view` is a list of numbers, and is left out if that is empty.
export function writeAddress(product, view) {
  const asText = (number) => (Number.isNaN(number) ? "" : Number(Number(number).toPrecision(9)));
  const keys = Object.entries(view).filter(([, numbers]) => numbers.length > 0);
  const query = keys.map(([key, numbers]) => `${key}=${numbers.map(asText)}`).join("&");
  const hash = `#${product}${query && `?${query}`}`;
  if (hash !== location.hash) history.replaceState(null, "", hash);
}

function download(blob, product, extension) {
  const link = make("a", "");
  link.href = URL.createObjectURL(blob);
  link.download = `${product.replace("/", "-")}-${new Date().toISOString().replace(/[-:]|\.\d+/g, "")}.${extension}`;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 10000);
}

// `lines` stand above the plot.
export function savePicture(canvas, product, lines) {
  const scale = canvas.width / canvas.clientWidth;
  const top = 18 * lines.length + 10;
  const picture = make("canvas", "");
  [picture.width, picture.height] = [canvas.width, canvas.height + top * scale];
  const context = picture.getContext("2d");
  context.fillStyle = "#131924";
  context.fillRect(0, 0, picture.width, picture.height);
  context.drawImage(canvas, 0, top * scale);
  context.scale(scale, scale);
  [context.fillStyle, context.font] = ["#dfe6f1", "13px system-ui, sans-serif"];
  for (const [index, line] of lines.entries()) context.fillText(line, 10, 18 * (index + 1));
  picture.toBlob((blob) => download(blob, product, "png"));
}

// A spreadsheet would run a field that begins as a formula does.
function field(text) {
  return `"${text.replace(/^[=+\-@]/, "'$&").replaceAll('"', '""')}"`;
}

function placeOf(window, first, end) {
  const name = window.axis.labels?.[first];
  return name === undefined ? window.valueAt((first + end) / 2) : field(name);
}

export function saveValues(plot, parts, levels, product) {
  const { across, down } = plot;
  const { latest } = parts;
  const heading = ({ axis }) =>
    field(axis.unit && !axis.labels ? `${axis.name} (${axis.unit})` : axis.name);
  const traces = Object.entries({ latest, "max-hold": parts.hold, mask: parts.mask }).filter(
    ([, part]) => part,
  );
  const lines = [
    [
      ...(down ? [heading(down)] : []),
      heading(across),
      ...traces.map(([name]) => field(`${name} (${levels.unit})`)),
    ],
  ];
  for (let index = 0; index < latest.values.length; index++) {
    const [row, column] = [Math.floor(index / latest.width), index % latest.width];
    const values = traces.map(([, part]) => levels.reading(levels.of(part.values[index])));
    lines.push([
      ...(down ? [placeOf(down, rowEdgeOf(latest, row), rowEdgeOf(latest, row + 1))] : []),
      placeOf(across, edgeOf(latest, column), edgeOf(latest, column + 1)),
      ...values.map((value) => (Number.isFinite(value) ? Number(value.toPrecision(7)) : "")),
    ]);
  }
  download(new Blob([`\ufeff${lines.join("\n")}\n`], { type: "text/csv" }), product, "csv");
}
