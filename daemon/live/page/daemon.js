// Asks the daemon. Addresses are relative, so that the page works behind a proxy's prefix too.

export class Refused extends Error {
  constructor(status, text) {
    super(text);
    this.status = status;
  }
}

export const token = {
  get: () => sessionStorage.getItem("spectrad-token"),
  set: (text) => sessionStorage.setItem("spectrad-token", text),
};

async function ask(path) {
  const reply = await fetch(path, {
    headers: token.get() ? { Authorization: `Bearer ${token.get()}` } : {},
    signal: AbortSignal.timeout(5000),
  });
  if (!reply.ok) throw new Refused(reply.status, await reply.text());
  return reply;
}

export async function fetchState() {
  return (await ask("page/state")).json();
}

// Each part is a window on the result, shrunk to `width` by `height` values.
export async function fetchRows(query) {
  const text = Object.entries(query).map(([key, value]) => `${key}=${value}`);
  const buffer = await (await ask(`page/rows?${text.join("&")}`)).arrayBuffer();
  let offset = new Uint8Array(buffer).indexOf(10) + 1;
  const head = JSON.parse(new TextDecoder().decode(buffer.slice(0, offset)));
  const parts = {};
  for (const part of head.parts) {
    const end = offset + 4 * part.width * part.height;
    parts[part.name] = { ...part, values: new Float32Array(buffer.slice(offset, end)) };
    offset = end;
  }
  return { ...head, parts };
}
