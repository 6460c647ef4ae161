// The REST face, as this tab's token sees it.

const STORED = "qtrunk-token";
const READ_TIMEOUT_MS = 15_000;
const CHANGE_TIMEOUT_MS = 200_000;
// The controller sends a heartbeat every 5 s.
const SILENCE_MS = 15_000;

const token = sessionStorage.getItem(STORED);
let clockOffsetS = 0;

/** The controller's own refusal, as opposed to its silence. */
export class Refusal extends Error {}

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export const pathOf = (...parts) => `/v1/${parts.map(encodeURIComponent).join("/")}`;

/** A time on the controller's clock, in seconds on the browser's. */
export const localTime = (text) => Date.parse(text) / 1000 + clockOffsetS;

async function send(method, path, body, signal) {
  const headers = { Authorization: `Bearer ${token}` };
  const reply = await fetch(path, { method, headers, body, signal, cache: "no-store" });
  if (reply.status === 401) {
    location.replace("/");
    await new Promise(() => {});
  }
  if (!reply.ok) throw new Refusal((await reply.json()).detail);
  return reply;
}

export async function read(path) {
  const asked = Date.now();
  const reply = await send("GET", path, undefined, AbortSignal.timeout(READ_TIMEOUT_MS));
  // The header has whole seconds, so only a larger difference is believed.
  const offsetS = (Date.now() - Date.parse(reply.headers.get("Date"))) / 1000 - 0.5;
  if (Date.now() - asked < 1000) clockOffsetS = Math.abs(offsetS) > 2 ? offsetS : 0;
  return reply.json();
}

export async function change(method, path, body) {
  const timeout = AbortSignal.timeout(CHANGE_TIMEOUT_MS);
  try {
    return await (await send(method, path, body && JSON.stringify(body), timeout)).json();
  } catch (error) {
    if (error instanceof Refusal) throw new Error(`Not done: ${error.message}`);
    throw new Error("The controller did not answer, so this may or may not have been done.");
  }
}

export async function signOut() {
  sessionStorage.removeItem(STORED);
  await fetch("/console/session", { method: "DELETE" }).catch(() => {});
  location.replace("/");
}

/** Hands over the kept events and then the new ones, in batches, across the controller's restarts. */
export async function followEvents(take) {
  for (let after = 0; ; await pause(1000)) {
    const stop = new AbortController();
    let watchdog = setTimeout(() => stop.abort(), SILENCE_MS);
    try {
      const reply = await send("GET", `/v1/events?after=${after}`, undefined, stop.signal);
      const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
      for (let rest = "", piece = await reader.read(); !piece.done; piece = await reader.read()) {
        clearTimeout(watchdog);
        watchdog = setTimeout(() => stop.abort(), SILENCE_MS);
        const lines = (rest + piece.value).split("\n");
        rest = lines.pop();
        const data = lines.filter((line) => line.startsWith("data:"));
        const events = data.map((line) => JSON.parse(line.slice("data:".length)));
        after = events.at(-1)?.sequence ?? after;
        take(events);
      }
    } catch {
      // The poll says when the controller is away.
    } finally {
      clearTimeout(watchdog);
      stop.abort();
    }
  }
}
