// Writing to the page. Text only ever becomes a text node or an attribute's value.

export const byId = (id) => document.getElementById(id);

export function make(tag, className = "", ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

/** Leaves the same text alone, so that a selection lasts and a screen reader does not repeat it. */
export function write(element, text, tone = "") {
  if (element.textContent !== text) element.textContent = text;
  if (element.dataset.tone) element.classList.remove(element.dataset.tone);
  if (tone) element.classList.add(tone);
  element.dataset.tone = tone;
}

/** Gives `parent` one child for each row. A row keeps its element, and so the focus. */
export function mirror(parent, rows, create, update) {
  const old = new Map([...parent.children].map((child) => [child.dataset.id, child]));
  const wanted = new Set(rows.map((row) => row.id));
  for (const [id, child] of old) if (!wanted.has(id)) child.remove();
  rows.forEach((row, index) => {
    const child = old.get(row.id) ?? create(row);
    child.dataset.id = row.id;
    if (parent.children[index] !== child)
      parent.insertBefore(child, parent.children[index] ?? null);
    update(child, row);
  });
}

const TONES = {
  good: ["secured", "up", "active", "repaired", "renewed", "with_qkd", "ok"],
  warn: ["starved", "refused", "astray", "without_qkd", "expiring", "zeroized"],
  bad: ["blocked", "down", "cut", "no_key", "bad_tags", "unusable", "failed"],
};

/** The colour of a state, or of the last word of an event's kind. */
export const toneOf = (word) => Object.keys(TONES).find((tone) => TONES[tone].includes(word)) ?? "";

export const count = (number) => number.toLocaleString("en");

const digits = (number) => number.toLocaleString("en", { maximumSignificantDigits: 3 });

export function rate(bps) {
  if (bps < 10_000) return `${bps < 100 ? digits(bps) : count(Math.round(bps))} b/s`;
  const power = Math.min(Math.floor(Math.log10(bps * 1.0005) / 3), 4);
  return `${digits(bps / 1000 ** power)} ${" kMGT"[power]}b/s`;
}

export function duration(seconds) {
  if (seconds < 1) return `${digits(1000 * seconds)} ms`;
  return seconds < 600 ? `${digits(seconds)} s` : `${digits(seconds / 60)} min`;
}

export const clock = (seconds) => new Date(1000 * seconds).toLocaleTimeString("en-GB");

export const short = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);
