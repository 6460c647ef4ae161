// What this tab has seen of one link: samples for the charts, and the changes to mark on them.

const KEPT_S = 300;
const KEY_BITS = 256;
const KEY_WINDOW_S = 3;
const MAX_MARKS = 100;

export class History {
  samples = [];
  marks = [];

  add(link, time) {
    const last = this.samples.at(-1);
    if (last && time - last.time < 0.5) return;
    const known = link.key_age_s !== null;
    const sample = {
      time,
      wall: link.traffic ? link.goodput_bps : null,
      simulated: link.simulated_goodput_bps,
      available: link.key_rate_bps,
      keys: known ? link.keys_consumed : null,
      keyTime: known ? time - link.key_age_s : null,
    };
    sample.used = known ? this.#keyRate(sample) : link.state === "down" ? null : 0;
    this.samples.push(sample);
    while (time - this.samples[0].time > KEPT_S) this.samples.shift();
  }

  /** Leaves a gap in the charts, where nothing was seen. */
  interrupt() {
    const last = this.samples.at(-1);
    if (last && !last.gap) this.samples.push({ time: last.time + 0.001, gap: true, keys: null });
  }

  mark(time, label, tone) {
    this.marks.push({ time, label, tone });
    this.marks.splice(0, this.marks.length - MAX_MARKS);
  }

  // Keys come whole, so a count per poll would jump about. This times them from key to key instead.
  #keyRate(now) {
    let base = null;
    for (const old of this.samples.toReversed()) {
      if (old.keys === null || old.keys > now.keys) break; // or the agent has restarted
      base = old;
      if (old.keys < now.keys && now.time - old.time >= KEY_WINDOW_S) break;
    }
    if (base === null) return null;
    if (base.keys === now.keys) return now.time - base.time < KEY_WINDOW_S ? null : 0;
    const interval = (now.keyTime - base.keyTime) / (now.keys - base.keys);
    // A key that is long overdue stretches the interval.
    const age = now.time - now.keyTime;
    const stretched = age > KEY_WINDOW_S ? Math.max(interval, age) : interval;
    return stretched > 0 ? KEY_BITS / stretched : null;
  }
}
