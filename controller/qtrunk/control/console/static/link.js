// The chosen link: its figures, charts and controls.

import { change, pathOf } from "./api.js";
import { Chart } from "./chart.js";
import { attempt, mayChange } from "./controls.js";
import { byId, count, duration, make, mirror, rate, toneOf, write } from "./page.js";

const INTERVALS = ["auto", 0.25, 1, 10, 60];

/** Numbered test frames show every loss. Of other traffic, only the engines' own drops are known. */
function tally(traffic) {
  if (!traffic) return null;
  if (traffic.checked_frames === 0) {
    const bad = traffic.dropped_frames + traffic.dropped_cells;
    return {
      bad,
      good: traffic.delivered_frames,
      badWord: "or cells dropped",
      goodWord: "delivered",
    };
  }
  const bad = traffic.lost_frames + traffic.corrupt_frames + traffic.reordered_frames;
  return { bad, good: traffic.checked_frames, badWord: "lost", goodWord: "arrived intact" };
}

function showTiles(link, ciphers) {
  const simulated = link.simulated_goodput_bps;
  write(byId("goodput-figure"), link.traffic ? rate(link.goodput_bps) : "–");
  const caveat = link.traffic?.checked_frames ? ": test bursts, not capacity" : "";
  const note =
    simulated === null ? "both directions" : `${rate(simulated)} in simulated time${caveat}`;
  write(byId("goodput-note"), note);

  const frames = tally(link.traffic);
  write(byId("lost-title"), `Frames ${frames?.badWord ?? "lost"}`);
  write(
    byId("lost-figure"),
    frames ? count(frames.bad) : "–",
    frames ? (frames.bad ? "bad" : "good") : "",
  );
  write(
    byId("lost-note"),
    frames ? `${count(frames.good)} ${frames.goodWord}` : "an end does not report",
  );

  const strength = ciphers.find((cipher) => cipher.name === link.cipher)?.strength_bits;
  write(byId("cipher-figure"), link.cipher, strength === 0 ? "bad" : "");
  const about = strength ? `${strength}-bit strength` : strength === 0 ? "protects nothing" : "";
  write(byId("cipher-note"), link.changing_to ? `changing to ${link.changing_to}` : about);

  const interval = link.effective_rekey_interval_s;
  write(byId("keys-figure"), interval === null ? "–" : count(link.keys_consumed));
  const pace = interval ? `one every ${duration(interval)}` : interval === 0 ? "none by time" : "";
  const auto = pace && link.rekey_interval_s === "auto" ? ", auto" : "";
  if (link.without_qkd) write(byId("keys-note"), "running without QKD", "warn");
  else write(byId("keys-note"), pace + auto);
}

/** A list of choices that follows the link's setting, but leaves a choice in the making alone. */
function offer(select, choices, setting) {
  mirror(
    select,
    choices,
    () => make("option"),
    (option, choice) => {
      option.value = choice.id;
      write(option, choice.label);
    },
  );
  if (select.dataset.setting !== setting.join("\n")) select.value = setting.at(-1);
  select.dataset.setting = setting.join("\n");
}

function offerCiphers(link, ciphers) {
  const choices = ciphers.map(({ name, strength_bits: bits }) => ({
    id: name,
    label: bits ? name : `${name} (protects nothing)`,
  }));
  if (!choices.some(({ id }) => id === link.cipher))
    choices.push({ id: link.cipher, label: link.cipher });
  offer(byId("cipher"), choices, [link.id, link.cipher]);
}

function offerIntervals(link) {
  const choices = [...new Set([...INTERVALS, link.rekey_interval_s])].map((interval) => ({
    id: JSON.stringify(interval),
    label:
      { auto: "auto: follow the key rate", 0: "no new keys by time" }[interval] ??
      `a key every ${duration(interval)}`,
  }));
  offer(byId("interval"), choices, [link.id, JSON.stringify(link.rekey_interval_s)]);
}

export class LinkPanel {
  #goodput = new Chart("goodput", [{ kind: "goodput", label: "delivered" }]);
  #keys = new Chart("keys", [
    { kind: "keys", label: "used" },
    { kind: "limit", label: "made by the path" },
  ]);
  #link = null;
  #ciphers = [];
  #refresh;
  // The counts from before this tab's latest change, and how many newer ones have been seen since.
  #watch = null;

  constructor(refresh) {
    this.#refresh = refresh;
    const on = (id, type, action) =>
      byId(id).addEventListener(type, (event) => {
        event.preventDefault();
        if (mayChange()) action();
      });
    on("cipher-form", "submit", () => this.#changeCipher(byId("cipher").value));
    on("interval-form", "submit", () => {
      const body = { rekey_interval_s: JSON.parse(byId("interval").value) };
      this.#request("PATCH", [], body, () => "The interval is set.");
    });
    on("rotate", "click", () =>
      this.#request(
        "POST",
        ["rotate"],
        undefined,
        (took) => `Both ends took a new key in ${took}.`,
      ),
    );
  }

  show(link, history, ciphers) {
    if (link?.id !== this.#link?.id) this.#say("");
    this.#link = link;
    this.#ciphers = ciphers;
    byId("link").hidden = !link;
    byId("no-link").hidden = Boolean(link);
    if (!link) return;
    write(byId("link-id"), link.id);
    write(byId("link-state"), link.zeroized ? "zeroized" : link.state, toneOf(link.state));
    const key = link.key_id ? ` · key ${link.key_id}` : "";
    write(byId("link-about"), link.nodes.join(" – ") + key);
    write(byId("link-reason"), link.reason, "warn");
    offerCiphers(link, ciphers);
    offerIntervals(link);
    showTiles(link, ciphers);
    this.#showSince(tally(link.traffic));
    const boards = history.samples.some((sample) => (sample.simulated ?? null) !== null);
    const clock = boards && byId("simulated").checked ? "simulated" : "wall";
    byId("clock-choice").hidden = !boards;
    write(byId("goodput-chart-title"), `Goodput, both directions, in ${clock} time`);
    this.#goodput.show(history, [clock]);
    this.#keys.show(history, ["used", "available"]);
  }

  #changeCipher(cipher) {
    if (cipher === this.#link.cipher) {
      this.#say(`The link uses ${cipher} already. Choose another from the list.`);
      return;
    }
    const weak = this.#ciphers.find(({ name }) => name === cipher)?.strength_bits === 0;
    if (weak && !confirm(`${cipher} protects nothing: anyone on the line can read the traffic.`))
      return;
    this.#request("PATCH", [], { cipher }, (took, link) =>
      ["secured", "starved"].includes(link.state)
        ? `Both ends changed to ${cipher} in ${took}.`
        : `The link is ${link.state}, and will use ${cipher} once it sends.`,
    );
  }

  #request(method, action, body, account) {
    const { id, traffic } = this.#link;
    const about = () => (this.#link?.id === id ? "" : `${id}: `);
    const ask = async () => {
      this.#say("Waiting for both ends…");
      const start = performance.now();
      const link = await change(method, pathOf("links", id, ...action), body);
      this.#say(about() + account(duration((performance.now() - start) / 1000), link));
      if (!about() && traffic)
        this.#watch = { before: tally(traffic), seen: tally(link.traffic)?.good, advances: 0 };
      await this.#refresh();
    };
    attempt(ask, (reason) => this.#say(about() + reason, "bad"));
  }

  #say(text, tone = "") {
    this.#watch = null;
    write(byId("outcome-text"), text, tone);
    write(byId("since"), "");
  }

  // The counts are samples, so it takes two new ones to be sure that they cover the change.
  #showSince(now) {
    const watch = this.#watch;
    if (!watch) return;
    const { before } = watch;
    if (!now || now.badWord !== before.badWord || now.good < before.good || now.bad < before.bad) {
      this.#watch = null; // an end is away, or its counts have started anew
      write(byId("since"), "");
      return;
    }
    if (now.good > watch.seen) watch.advances += 1;
    watch.seen = now.good;
    const [bad, good] = [now.bad - before.bad, now.good - before.good];
    if (watch.advances < 2 && !bad) return;
    const text = `${count(bad)} frames ${now.badWord} since then; ${count(good)} ${now.goodWord}.`;
    write(byId("since"), text, bad ? "bad" : "good");
  }
}
