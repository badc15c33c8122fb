// The header, the cards of devices and streams, and the log.
import { find, make, show } from "./elements.js";
import { duration, si } from "./format.js";

const tones = {
  ok: "good",
  running: "good",
  flowing: "good",
  degraded: "warning",
  restarting: "warning",
  dropping: "warning",
  behind: "warning",
  waiting_for_output: "warning",
  waiting_for_device: "warning",
  down: "error",
  offline: "error",
  quarantined: "error",
  failed: "error",
};

// Rates are taken over the last few answers.
let past = [];

function title(name, state) {
  const pill = make("span", `pill ${tones[state] ?? ""}`, state.replaceAll("_", " "));
  return make("div", "title", name, pill);
}

function figures(entries) {
  const cells = Object.entries(entries).map(([name, value]) =>
    make("div", "", make("small", "", name), String(value)),
  );
  return make("div", "figures", ...cells);
}

function rate(health, kind, item, key) {
  const before = past[0][kind].find(({ name }) => name === item.name);
  const seconds = health.uptime_seconds - past[0].uptime_seconds;
  return before && seconds > 0 ? (item[key] - before[key]) / seconds : 0;
}

function failureNote({ reason, seconds_ago, recovery_seconds }) {
  const sequel = recovery_seconds === null ? "" : `; recovered in ${duration(recovery_seconds)}`;
  const when = seconds_ago < 1 ? "Just now" : `${duration(Math.round(seconds_ago))} ago`;
  return make(
    "div",
    `note ${seconds_ago < 60 ? "warning" : "quiet"}`,
    `${when}: ${reason}${sequel}`,
  );
}

function gpuFigures(gpu) {
  const all = {
    heat: gpu.temperature_celsius !== undefined && `${gpu.temperature_celsius} °C`,
    power: gpu.power_watts !== undefined && `${Math.round(gpu.power_watts)} W`,
    PCIe: gpu.pcie_width !== undefined && `${gpu.pcie_generation} ×${gpu.pcie_width}`,
    "ECC errors":
      gpu.ecc_corrected !== undefined && `${gpu.ecc_corrected} + ${gpu.ecc_uncorrected}`,
  };
  return figures(Object.fromEntries(Object.entries(all).filter(([, text]) => text)));
}

function gpuNote({ needs, throttling = [], xids = {}, error }) {
  const notes = [
    needs && `needs a ${needs}`,
    throttling.length > 0 && `slowed by ${throttling.join(", ").replaceAll("_", " ")}`,
    ...Object.entries(xids).map(([xid, count]) => `Xid ${xid} (${count})`),
    error && `no readings: ${error}`,
  ].filter(Boolean);
  return notes.length > 0 ? make("div", "note warning", notes.join("; ")) : undefined;
}

function deviceCard(health, device) {
  return make(
    "div",
    "card",
    title(device.name, device.state),
    make("div", "quiet", device.model + (device.standby_pid ? ", with a standby" : "")),
    figures({
      "blocks/s": si(Math.round(rate(health, "devices", device, "blocks"))),
      restarts: device.restarts,
      "blocks redone": device.blocks_redone,
      repeated: device.blocks_repeated,
    }),
    device.gpu && gpuFigures(device.gpu),
    device.gpu && gpuNote(device.gpu),
    device.last_failure && failureNote(device.last_failure),
  );
}

function lagNote(seconds) {
  return make("div", "note warning", `${duration(Math.round(seconds))} behind its source`);
}

function streamCard(health, stream) {
  const fill = make(
    "div",
    stream.ring_fill > 0.8 ? "error" : stream.ring_fill > 0.4 ? "warning" : "good",
  );
  fill.style.width = `${100 * stream.ring_fill}%`;
  const [[kind, place]] = Object.entries(stream.input);
  const peer = stream.input.sender ?? stream.input.error;
  return make(
    "div",
    "card",
    title(stream.name, stream.state),
    make("div", "quiet", `${kind}: ${place}${peer ? ` (${peer})` : ""}`),
    figures({
      in: si(rate(health, "streams", stream, "samples_received"), "S/s"),
      dropped: si(stream.samples_dropped + stream.samples_failed),
      readers: stream.outputs.reduce((sum, output) => sum + (output.readers ?? 0), 0),
      ring: `${Math.round(100 * stream.ring_fill)}%`,
    }),
    make("div", "bar", fill),
    stream.lag_seconds >= 2 ? lagNote(stream.lag_seconds) : undefined,
  );
}

function logLine({ time, level, text }) {
  return make("li", level, make("time", "", time.slice(11, 19)), make("span", "", text));
}

export function showStatus(status, problems) {
  find("status").className = `pill ${tones[status] ?? ""}`;
  find("status").textContent = status;
  find("problems").textContent = problems.join("; ");
  document.body.classList.toggle("offline", status === "offline");
  document.title = status === "ok" ? "spectrad" : `spectrad: ${status}`;
}

export function showState({ health, log }) {
  past = [...past.filter((then) => then.uptime_seconds < health.uptime_seconds).slice(-3), health];
  const refusal = health.reloads.last_refusal;
  showStatus(health.status, [
    ...health.problems,
    ...(refusal ? [`the last reload was refused: ${refusal}`] : []),
  ]);
  find("uptime").textContent = `up ${duration(Math.ceil(health.uptime_seconds))}`;
  show(
    find("devices"),
    health.devices.map((device) => deviceCard(health, device)),
  );
  show(
    find("streams"),
    health.streams.map((stream) => streamCard(health, stream)),
  );
  show(find("log"), log.map(logLine).reverse());
}
