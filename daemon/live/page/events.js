// The list of a product's events. A click on one has the plot show it.
import { find, make, show } from "./elements.js";
import { duration, si, writer } from "./format.js";

const mostKept = 500;
const mostListed = 100;

function wordsFor(event, isDated) {
  if (event.dm !== undefined)
    return `DM ${event.dm.toFixed(1)}, S/N ${event.snr.toFixed(1)}, ${duration(event.width)} wide`;
  const { number, unit } = writer("Hz", Math.abs(event.center_frequency), event.bandwidth / 10);
  const where =
    event.band ?? `${number(event.center_frequency)} ${unit}, ${si(event.bandwidth, "Hz")} wide`;
  const length = isDated ? duration(event.duration) : si(event.samples, "samples");
  return `${where}, +${event.level.toFixed(1)} dB, ${event.state === "end" ? length : "going on"}`;
}

export class EventList {
  version = 0;
  chosen;
  #events = new Map();
  #isStale = true;

  constructor(onChoice) {
    find("events").addEventListener("click", ({ target }) => {
      const event = this.#events.get(Number(target.closest("button")?.value));
      if (!event) return;
      [this.chosen, this.#isStale] = [event.id, true];
      onChoice(event);
    });
  }

  clear() {
    this.#events.clear();
    [this.version, this.chosen, this.#isStale] = [0, undefined, true];
  }

  // True if there is anything new.
  take({ events = [], events_version }) {
    this.version = events_version;
    for (const event of events) {
      if (event.joined === undefined) this.#events.set(event.id, event);
      else this.#events.delete(event.id);
    }
    for (const [id, { state }] of this.#events)
      if (this.#events.size > mostKept && state === "end") this.#events.delete(id);
    this.#isStale ||= events.length > 0;
    return events.length > 0;
  }

  of(channel) {
    return [...this.#events.values()].filter((event) => event.channel === channel);
  }

  // The list stands still under the pointer, so that a line can be hit.
  list(description, nameOf) {
    find("signals").hidden = !description?.events;
    const isPointedAt = find("events").matches(":hover") && matchMedia("(hover: hover)").matches;
    for (const button of find("events").querySelectorAll("button"))
      button.setAttribute("aria-pressed", Number(button.value) === this.chosen);
    if (
      !this.#isStale ||
      !description ||
      (isPointedAt && this.#events.size > 0 && find("events").querySelector("button"))
    )
      return;
    this.#isStale = false;
    const isDated = description.rate_is_known !== false;
    const lines = [...this.#events.values()].slice(-mostListed).map((event) => {
      const when = make(
        "time",
        "",
        isDated && event.time ? event.time.slice(11, 23) : si(event.first_sample),
      );
      const channel = description.shape[0] > 1 ? `${nameOf(event.channel)}: ` : "";
      const button = make(
        "button",
        "",
        when,
        make("span", event.state === "end" ? "" : "good", channel + wordsFor(event, isDated)),
      );
      button.value = event.id;
      button.setAttribute("aria-pressed", event.id === this.chosen);
      return make("li", "", button);
    });
    show(find("events"), lines.length > 0 ? lines.reverse() : [make("li", "quiet", "None so far")]);
  }
}
