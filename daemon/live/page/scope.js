// The plot of the chosen product, with its controls.
import { fetchRows, Refused } from "./daemon.js";
import { sharesIn } from "./drawing.js";
import { find, show } from "./elements.js";
import { clamp, duration, si } from "./format.js";
import { listen } from "./gestures.js";
import { ImagePlot } from "./image.js";
import { Levels } from "./levels.js";
import { SpectrumPlot } from "./spectrum.js";

const canvas = find("plot");
const isOn = (id) => find(id).getAttribute("aria-pressed") === "true";
const scale = () => Math.min(devicePixelRatio, 2);

function factsOf({ axes, samples_per_result: samples, sample_rate: rate, rate_is_known }, share) {
  const facts = [`${axes.map(({ size }) => size).join(" × ")} values`];
  if (axes.length === 1 && axes[0].unit === "Hz")
    facts[0] += `, ${si(Math.abs(axes[0].step), "Hz")} apart`;
  if (samples && rate_is_known !== false) facts.push(`a result every ${duration(samples / rate)}`);
  if (axes.length === 1 && share < 0.98) {
    facts.push(
      `max-hold and waterfall see ${Number((100 * share).toPrecision(2))}% of the results`,
    );
  }
  return facts.join(" · ");
}

// The description as one channel has it: a subband adds its own frequency to those of the frame.
function ofChannel(description, channel) {
  let offset = 0;
  let rest = channel;
  const axes = description.channel_axes ?? [];
  for (const { unit, size, start, step, roll, values } of axes.toReversed()) {
    const place = rest % size;
    rest = (rest - place) / size;
    if (unit === "Hz") offset += values?.[place] ?? start + step * ((place + size - roll) % size);
  }
  const last = description.axes.at(-1);
  if (last.unit !== "Hz") return description;
  return {
    ...description,
    axes: description.axes.with(-1, { ...last, start: last.start + offset }),
  };
}

export class Scope {
  #viewer = Math.floor(Math.random() * 2 ** 48);
  #holds = 0;
  #choices = 0;
  #edition = "";
  #asked = "";
  #counts = [];
  #drawing = false;

  constructor() {
    find("product").addEventListener("change", () => this.#choose());
    for (const id of ["channel", "plane"]) find(id).addEventListener("change", () => this.#begin());
    const toggles = {
      decibels: () => this.#chooseLevels(),
      hold: () => this.#holds++,
      pause: () => {},
    };
    for (const [id, action] of Object.entries(toggles)) {
      find(id).addEventListener("click", () => {
        find(id).setAttribute("aria-pressed", !isOn(id));
        action();
        this.#redraw();
      });
    }
    const actions = {
      zoom: (factor, at) =>
        this.#steer((window, key) =>
          window.zoom(factor, at && clamp(sharesIn(this.plot.box, at)[key], 0, 1)),
        ),
      move: (x, y) =>
        this.#steer((window, key) =>
          window.move(key === "x" ? x / this.plot.box.width : y / this.plot.box.height),
        ),
      showAll: () => this.#steer((window) => window.showAll()),
      point: (place) => {
        this.cursor = place;
        this.#redraw();
      },
    };
    listen(canvas, actions);
    find("zoom-in").addEventListener("click", () => actions.zoom(2));
    find("zoom-out").addEventListener("click", () => actions.zoom(0.5));
    find("zoom-all").addEventListener("click", actions.showAll);
    new ResizeObserver(() => this.#redraw()).observe(canvas);
  }

  offer(products) {
    const select = find("product");
    const before = select.value;
    const wanted = before || location.hash.slice(1);
    show(
      select,
      products.map((name) => new Option(name)),
    );
    select.value = products.includes(wanted) ? wanted : products[0];
    if (select.value !== before) this.#choose();
  }

  async poll() {
    if (!find("product").value) return;
    const choice = this.#choices;
    const query = {
      product: find("product").value,
      viewer: this.#viewer,
      channel: find("channel").value || 0,
      plane: Math.max(0, Math.floor(find("plane").value)),
      edition: this.#edition,
      holds: this.#holds,
      ...this.plot?.wanted(scale()),
    };
    const asking = JSON.stringify(query);
    const changed = asking !== this.#asked;
    try {
      const reply = await fetchRows({
        ...query,
        again: Number(changed),
        paused: Number(isOn("pause")),
      });
      if (choice === this.#choices) this.#take(reply, asking);
    } catch (error) {
      if (error instanceof Refused && error.status === 400)
        find("notice").textContent = error.message;
      throw error;
    }
  }

  #take(reply, asking) {
    this.#asked = asking;
    if (reply.description) return this.#describe(reply);
    if (!reply.parts.latest) return;
    this.#counts = [...this.#counts.slice(-50), { offered: reply.offered, taken: reply.taken }];
    const since = (key) => reply[key] - this.#counts[0][key];
    const share = since("offered") > 100 ? since("taken") / since("offered") : 1;
    find("facts").textContent = factsOf(this.description, share);
    this.plot.take(reply);
    this.#redraw();
  }

  #choose() {
    history.replaceState(null, "", `#${find("product").value}`);
    this.#edition = "";
    this.description = this.plot = undefined;
    this.#begin();
  }

  // After a restart the product is mostly as it was, and so its zoom and its past stay.
  #describe({ description, edition }) {
    this.#edition = edition;
    this.#counts = [];
    if (JSON.stringify(description) === JSON.stringify(this.description)) return;
    this.description = description;
    const { axes, shape, unit, channel_names: names } = description;
    show(
      find("channel"),
      Array.from(
        { length: shape[0] },
        (_, index) => new Option(names?.[index] ?? `channel ${index}`, index),
      ),
    );
    find("channel").hidden = shape[0] === 1;
    find("planes").hidden = axes.length < 3;
    find("plane").max = axes[0].size - 1;
    find("hold").hidden = axes.length > 1;
    find("decibels").hidden = unit.startsWith("dB");
    const spectral = axes.some(({ name }) => name.includes("frequency"));
    find("decibels").setAttribute("aria-pressed", spectral && !unit.startsWith("dB"));
    find("facts").textContent = factsOf(description, 1);
    canvas.classList.toggle("image", axes.length > 1);
    this.plot = undefined;
    this.#begin();
  }

  #begin() {
    this.#choices++;
    find("notice").textContent = "Waiting for results";
    if (this.description) {
      const { across, down } = this.plot ?? {};
      this.plot = new (this.description.axes.length > 1 ? ImagePlot : SpectrumPlot)(
        ofChannel(this.description, Number(find("channel").value)),
      );
      if (across) {
        across.axis = this.plot.across.axis;
        Object.assign(this.plot, { across, down });
      }
      this.plot.layOut(canvas.clientWidth, canvas.clientHeight);
      this.#chooseLevels();
    }
    this.#redraw();
  }

  #chooseLevels() {
    this.levels = new Levels(this.description.unit, isOn("decibels"));
  }

  #steer(change) {
    if (this.plot) change(this.plot.across, "x");
    if (this.plot?.down) change(this.plot.down, "y");
    this.#redraw();
  }

  #redraw() {
    if (this.#drawing) return;
    this.#drawing = true;
    requestAnimationFrame(() => {
      this.#drawing = false;
      this.#draw();
    });
  }

  #draw() {
    const { clientWidth: width, clientHeight: height } = canvas;
    const { plot, levels, cursor } = this;
    [canvas.width, canvas.height] = [Math.round(width * scale()), Math.round(height * scale())];
    if (plot) {
      const context = canvas.getContext("2d");
      context.scale(scale(), scale());
      context.font = "11px system-ui, sans-serif";
      context.textBaseline = "middle";
      plot.layOut(width, height);
      plot.draw(context, { levels, cursor, showsHold: isOn("hold"), scale: scale() });
    }
    find("notice").hidden = Boolean(plot?.parts.latest);
    find("peak").textContent = plot?.describePeak(levels) ?? "–";
    find("cursor").textContent = plot?.describeAt(cursor, levels) ?? "–";
  }
}
