// The plot of the chosen product: what it asks of the daemon, and how it is drawn.
import { BandPlot } from "./bands.js";
import { fetchRows, Refused } from "./daemon.js";
import { factsOf, ofChannel } from "./description.js";
import { ink } from "./drawing.js";
import { find, isOn, setOn, show } from "./elements.js";
import { EventList } from "./events.js";
import { ImagePlot } from "./image.js";
import { Levels } from "./levels.js";
import { Markers } from "./markers.js";
import { rowsOf } from "./marks.js";
import { PeakTable } from "./peaks.js";
import { readAddress, savePicture, saveValues, writeAddress } from "./saving.js";
import { SpectrumPlot } from "./spectrum.js";

const mostOtherChannels = 7;

const canvas = find("plot");
const scale = () => Math.min(devicePixelRatio, 2);
const chosenChannel = () => Number(find("channel").value);

function kindOfPlot({ axes }) {
  if (axes.length === 1) return axes[0].edges ? BandPlot : SpectrumPlot;
  return axes.at(-2).name === "peak" ? PeakTable : ImagePlot;
}

export class Scope {
  holds = 0;
  markers = new Markers(async (from, to) => {
    const { greatest } = await this.#fetchShown({ from, to, width: 1 });
    this.redraw();
    return greatest?.column;
  });
  #events = new EventList((event) => this.#jumpTo(event));
  #others = new Map(); // By channel: its latest part.
  #address = readAddress(); // Until its product is described.
  #viewer = Math.floor(Math.random() * 2 ** 44) * 8;
  #choices = 0;
  #edition = "";
  #asked = "";
  #lacksPast = true;
  #eventToShow;
  #counts = [];
  #drawing = false;

  offer(products) {
    const select = find("product");
    const before = select.value;
    const wanted = before || this.#address.product;
    show(
      select,
      products.map((name) => new Option(name)),
    );
    select.value = products.includes(wanted) ? wanted : products[0];
    if (select.value !== before) this.choose();
  }

  #query() {
    return {
      product: find("product").value,
      viewer: this.#viewer,
      channel: chosenChannel(),
      plane: Math.max(0, Math.floor(find("plane").value)),
      edition: this.#edition,
      holds: this.holds,
      ...this.plot?.wanted(scale()),
    };
  }

  // The result that is on the screen, cut or pooled in another way.
  #fetchShown(keys) {
    return fetchRows({ ...this.#query(), again: 1, paused: 1, ...keys });
  }

  async poll() {
    if (!find("product").value) return;
    const [choice, query, others] = [this.#choices, this.#query(), [...this.#others.keys()]];
    const asking = JSON.stringify([query, others]);
    Object.assign(query, { again: Number(asking !== this.#asked), paused: Number(isOn("pause")) });
    const past = Number(this.#lacksPast && Boolean(this.plot));
    try {
      const [reply, ...more] = await Promise.all([
        fetchRows({ ...query, past, events: this.#events.version }),
        ...others.map((channel, index) =>
          fetchRows({ ...query, channel, viewer: this.#viewer + 1 + index }),
        ),
      ]);
      if (choice !== this.#choices) return;
      others.forEach((channel, index) => {
        if (more[index].parts.latest && this.#others.has(channel))
          this.#others.set(channel, more[index].parts.latest);
      });
      this.#lacksPast &&= !past;
      this.#take(
        reply,
        asking,
        more.some(({ parts }) => parts.latest),
      );
    } catch (error) {
      if (error instanceof Refused && error.status === 400)
        find("notice").textContent = error.message;
      throw error;
    }
  }

  #take(reply, asking, hasOthers) {
    this.#asked = asking;
    if (reply.description) this.#describe(reply);
    if (this.#events.take(reply) || hasOthers) this.redraw();
    if (reply.description || !(reply.parts.latest || reply.parts.past)) return;
    this.#counts = [...this.#counts.slice(-50), { offered: reply.offered, taken: reply.taken }];
    const since = (key) => reply[key] - this.#counts[0][key];
    const share = since("offered") > 100 ? since("taken") / since("offered") : 1;
    find("facts").textContent = factsOf(this.description, share);
    this.plot.take(reply);
    if (this.#eventToShow) this.#jumpTo(this.#eventToShow);
    this.redraw();
  }

  choose() {
    this.#edition = "";
    this.description = this.plot = undefined;
    this.#events.clear();
    this.begin();
  }

  #nameOf(channel) {
    return this.description.channel_names?.[channel] ?? `channel ${channel}`;
  }

  // After a restart the product is mostly as it was, and so its zoom and its markers stay.
  #describe({ description, edition }) {
    this.#edition = edition;
    this.#counts = [];
    this.#events.clear();
    if (JSON.stringify(description) === JSON.stringify(this.description)) return this.begin();
    this.description = description;
    const { axes, shape, unit } = description;
    const isFromAddress = this.#address.product === find("product").value;
    const numbers = isFromAddress ? this.#address.numbers : () => [];
    this.#address = {};
    show(
      find("channel"),
      Array.from({ length: shape[0] }, (_, index) => new Option(this.#nameOf(index), index)),
    );
    const isChannel = (channel) => Number.isInteger(channel) && channel >= 0 && channel < shape[0];
    find("channel").value = numbers("channel").find(isChannel) ?? 0;
    find("plane").value = numbers("plane")[0] || 0;
    find("plane").max = axes[0].size - 1;
    const isSpectral = axes.some(({ name }) => name.includes("frequency") || name === "band");
    const isLinear = !unit.startsWith("dB") && kindOfPlot(description) !== PeakTable;
    setOn(
      "decibels",
      isLinear && (numbers("db")[0] ?? (isSpectral && !["share", "coherence"].includes(unit))),
    );
    for (const [id, usual] of Object.entries({ logarithmic: 0, hold: 1, trends: 1 }))
      setOn(id, numbers(id)[0] ?? usual);
    [find("low").value, find("high").value] = [0, 1].map((end) => numbers("levels")[end] ?? "");
    this.#others = new Map(
      numbers("also")
        .filter(isChannel)
        .slice(0, mostOtherChannels)
        .map((channel) => [channel]),
    );
    this.markers.clear();
    this.markers.bins = numbers("markers")
      .filter((bin) => bin >= 0 && bin < axes.at(-1).size)
      .slice(0, 6);
    this.plot = undefined;
    this.begin();
    const { across, down } = this.plot;
    across.logarithmic = isOn("logarithmic") && !down;
    if (numbers("bins").length === 2) across.show(...numbers("bins"));
    if (numbers("rows").length === 2) down?.show(...numbers("rows"));

    const shown = {
      channel: shape[0] > 1,
      also: shape[0] > 1 && !down,
      planes: axes.length === 3,
      decibels: isLinear,
      logarithmic: !down && across.firstPositive !== undefined,
      trends: this.plot instanceof BandPlot,
      hold: !down,
      marking: !down,
      zooming: !(this.plot instanceof PeakTable),
      scrolling: !down,
    };
    for (const [id, isShown] of Object.entries(shown)) find(id).hidden = !isShown;
    find("facts").textContent = factsOf(description, 1);
    canvas.classList.toggle("image", axes.length > 1);
  }

  // The product, the channel or the plane is another.
  begin() {
    this.#choices++;
    [this.#asked, this.#lacksPast] = ["", true];
    find("notice").textContent = "Waiting for results";
    if (this.description) {
      const { across, down } = this.plot ?? {};
      this.plot = new (kindOfPlot(this.description))(ofChannel(this.description, chosenChannel()));
      if (across) {
        across.axis = this.plot.across.axis;
        Object.assign(this.plot, { across, down });
      }
      this.plot.layOut(canvas.clientWidth, canvas.clientHeight);
      this.chooseLevels();
      this.#others.delete(chosenChannel());
      this.#offerOthers();
    }
    this.redraw();
  }

  toggleChannel(channel) {
    if (!this.#others.delete(channel) && this.#others.size < mostOtherChannels)
      this.#others.set(channel);
    this.#offerOthers();
  }

  // Subbands would need frequencies of their own, so only channels with the same are offered.
  #offerOthers() {
    const startOf = (channel) => ofChannel(this.description, channel).axes.at(-1).start;
    const channels = [...Array(Math.min(this.description.shape[0], 4096)).keys()];
    const offered = channels.filter(
      (channel) => channel !== chosenChannel() && startOf(channel) === startOf(chosenChannel()),
    );
    const optionOf = (channel) =>
      new Option(`${this.#others.has(channel) ? "✓ " : ""}${this.#nameOf(channel)}`, channel);
    for (const channel of this.#others.keys())
      if (!offered.includes(channel)) this.#others.delete(channel);
    show(find("also"), [new Option("Also show…", "", true, true), ...offered.map(optionOf)]);
    find("also").value = "";
    find("also").options[0].disabled = true;
  }

  chooseLevels() {
    if (!this.description) return;
    const ends = ["low", "high"].map((id) => find(id).valueAsNumber);
    this.levels = new Levels(this.description.unit, isOn("decibels"));
    this.levels.fix(...ends);
    setOn("auto", ends.every(Number.isNaN));
  }

  // Another channel's past has to come first.
  #jumpTo(event) {
    this.#eventToShow = event.channel === chosenChannel() ? undefined : event;
    if (this.#eventToShow) {
      find("channel").value = event.channel;
      return this.begin();
    }
    const { across, waterfall } = this.plot;
    const [newest, oldest] = rowsOf(event, waterfall);
    waterfall.back = Math.max(newest, oldest - 60) - 15;
    if (event.from < across.from || event.to > across.to)
      across.move(across.shareOf((event.from + event.to) / 2) - 0.5);
    if (
      event.first_sample + event.samples <
        waterfall.rows.at(-1)?.firstSample - this.plot.resultSamples &&
      waterfall.rows.length > 1000
    )
      find("facts").textContent = "That event is older than the waterfall.";
    canvas.scrollIntoView({ block: "nearest" });
    this.redraw();
  }

  noteAddress() {
    if (!this.plot) return;
    const { across, down } = this.plot;
    const unless = (isUsual, ...numbers) => (isUsual ? [] : numbers);
    const isWhole = (window) => !window || window.span === window.axis.size;
    writeAddress(find("product").value, {
      channel: unless(chosenChannel() === 0, chosenChannel()),
      plane: unless(find("planes").hidden, find("plane").valueAsNumber),
      also: [...this.#others.keys()],
      bins: unless(isWhole(across), across.from, across.to),
      rows: unless(isWhole(down), down?.from, down?.to),
      levels: unless(isOn("auto"), ...this.levels.fixed),
      db: unless(find("decibels").hidden, isOn("decibels")),
      logarithmic: unless(!isOn("logarithmic"), 1),
      hold: unless(isOn("hold"), 0),
      trends: unless(isOn("trends"), 0),
      markers: this.markers.bins,
    });
  }

  savePicture() {
    const title = [
      find("product").value,
      this.#nameOf(chosenChannel()),
      this.plot.waterfall?.rows[0]?.when,
      find("facts").textContent,
    ];
    const markers = [...find("markers").children].map((line) => `Marker ${line.textContent}`);
    savePicture(canvas, find("product").value, [title.filter(Boolean).join(" · "), ...markers]);
  }

  async saveValues() {
    const { plot, levels } = this;
    const { parts } = await this.#fetchShown({ width: 2 ** 14, height: 2 ** 10 });
    if (parts.latest) saveValues(plot, parts, levels, find("product").value);
  }

  redraw() {
    if (this.#drawing) return;
    this.#drawing = true;
    requestAnimationFrame(() => {
      this.#drawing = false;
      this.#draw();
      this.#showReadings();
    });
  }

  #draw() {
    const { clientWidth: width, clientHeight: height } = canvas;
    [canvas.width, canvas.height] = [Math.round(width * scale()), Math.round(height * scale())];
    if (!this.plot) return;
    const context = canvas.getContext("2d");
    context.scale(scale(), scale());
    context.font = "11px system-ui, sans-serif";
    context.textBaseline = "middle";
    this.plot.layOut(width, height);
    this.plot.draw(context, {
      levels: this.levels,
      cursor: this.cursor,
      markers: this.markers,
      scale: scale(),
      showsHold: isOn("hold"),
      showsTrends: isOn("trends"),
      channelName: this.#nameOf(chosenChannel()),
      others: [...this.#others].map(([channel, part], index) => ({
        part,
        name: this.#nameOf(channel),
        colour: ink.others[index],
      })),
      events: this.#events.of(chosenChannel()),
      chosenEvent: this.#events.chosen,
    });
  }

  #showReadings() {
    const { plot, levels } = this;
    const waterfall = plot?.waterfall;
    find("notice").hidden = Boolean(plot?.parts.latest);
    find("peak").textContent = plot?.describePeak(levels) ?? "–";
    find("cursor").textContent = plot?.describeAt(this.cursor, levels) ?? "–";
    for (const end of ["low", "high"])
      find(end).placeholder = Number(levels?.reading(levels[end]).toPrecision(3)) || "";
    find("back").max = Math.max(0, (waterfall?.rows.length ?? 0) - 1);
    find("back").value = waterfall?.back ?? 0;
    find("live").hidden = !(waterfall?.back > 0);
    this.markers.list(plot, levels);
    this.#events.list(this.description, (channel) => this.#nameOf(channel));
  }
}
