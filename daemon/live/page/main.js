// Keeps asking the daemon, whatever becomes of it, and asks the user for a token when it wants one.
import { connect } from "./controls.js";
import { fetchState, Refused, token } from "./daemon.js";
import { find } from "./elements.js";
import { showState, showStatus } from "./panels.js";
import { Scope } from "./scope.js";

const scope = new Scope();
connect(scope);

async function repeat(interval, action, onFailure) {
  for (;;) {
    let due = performance.now() + interval;
    try {
      if (!document.hidden) await action();
    } catch (error) {
      onFailure?.(error);
      due = performance.now() + 500;
    }
    await new Promise((resolve) => setTimeout(resolve, due - performance.now()));
  }
}

function askForToken(asks) {
  find("login").hidden = !asks;
  find("wrong").hidden = !token.get();
  document.querySelector("main").hidden = asks;
}

async function update() {
  const state = await fetchState();
  askForToken(false);
  showState(state);
  scope.offer(state.products);
}

function explain(error) {
  const locked = error instanceof Refused && error.status === 401;
  askForToken(locked);
  showStatus(
    locked ? "locked" : "offline",
    locked ? [] : ["the daemon does not answer; trying again"],
  );
}

find("login").addEventListener("submit", (event) => {
  event.preventDefault();
  // No token has other characters, and a header could not carry them.
  token.set(
    find("token")
      .value.trim()
      .replace(/[^!-~]/g, "?"),
  );
});

repeat(400, update, explain);
repeat(500, () => scope.noteAddress());
repeat(33, () => scope.poll());
