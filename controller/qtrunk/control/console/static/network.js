// The QKD network: its nodes on a circle, and its spans with their controls.

import { change, pathOf } from "./api.js";
import { attempt, showObstacles } from "./controls.js";
import { byId, make, mirror, rate, short, toneOf, write } from "./page.js";

const CENTRE = { x: 150, y: 140 };
const RADIUS = 106;
const MOST_LABELS = 10;
const STATUSES = { off: "stopped", cut: "fibre cut", no_key: "yields no key" };

function shape(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

/** The nodes in the order of a walk along the spans, which puts a ring's neighbours side by side. */
function walk(spans) {
  const seen = new Set();
  const visit = (node) => {
    if (seen.has(node)) return;
    seen.add(node);
    for (const span of spans) if (span.ends.includes(node)) span.ends.forEach(visit);
  };
  for (const span of spans) span.ends.forEach(visit);
  return [...seen];
}

function point(place, places, radius = RADIUS) {
  const angle = (2 * Math.PI * place) / places;
  return { x: CENTRE.x + radius * Math.sin(angle), y: CENTRE.y - radius * Math.cos(angle) };
}

/** Neighbours are joined along the circle. Other spans, and further ones, bend across it. */
function course(ends, nodes, earlier) {
  let [from, to] = ends.map((end) => nodes.indexOf(end)).sort((a, b) => a - b);
  if (nodes.length > 2 && to - from === nodes.length - 1) [from, to] = [to, nodes.length];
  const [a, b] = [from, to].map((place) => point(place, nodes.length));
  if (to - from === 1 && !earlier && nodes.length > 2) {
    const d = `M${a.x} ${a.y}A${RADIUS} ${RADIUS} 0 0 1 ${b.x} ${b.y}`;
    return { d, middle: point(from + 0.5, nodes.length) };
  }
  const bend = (earlier % 2 ? 0.3 : -0.3) * Math.ceil(earlier / 2);
  const x = (a.x + b.x) / 2 + bend * (a.y - b.y);
  const y = (a.y + b.y) / 2 + bend * (b.x - a.x);
  const d = `M${a.x} ${a.y}Q${2 * x - (a.x + b.x) / 2} ${2 * y - (a.y + b.y) / 2} ${b.x} ${b.y}`;
  return { d, middle: { x, y } };
}

function drawRing(spans, link) {
  const nodes = walk(spans);
  const pairs = new Map();
  const fibres = spans.map((span) => {
    const pair = JSON.stringify(span.ends.toSorted());
    pairs.set(pair, (pairs.get(pair) ?? -1) + 1);
    const { d, middle } = course(span.ends, nodes, pairs.get(pair));
    const working = link?.qkd_path.includes(span.id) ? "in-use" : "";
    const kind = { active: working, off: "idle" }[span.status] ?? "broken";
    const group = shape("g", { class: kind }, shape("title", {}, span.id), shape("path", { d }));
    if (spans.length <= MOST_LABELS) {
      const name = short(span.id, 8);
      const width = 16 + 8 * name.length;
      const box = { x: middle.x - width / 2, y: middle.y - 11, width, height: 22, rx: 11 };
      group.append(shape("rect", box), shape("text", middle, name));
    }
    return group;
  });
  const sites = nodes.map((node, place) => {
    const centre = point(place, nodes.length);
    const r = Math.min(29, (2.2 * RADIUS) / nodes.length);
    const kind = link?.nodes.includes(node) ? "end" : "";
    const circle = shape("circle", { cx: centre.x, cy: centre.y, r });
    const group = shape("g", { class: kind }, shape("title", {}, node), circle);
    if (nodes.length <= MOST_LABELS) group.append(shape("text", centre, short(node, 7)));
    return group;
  });
  byId("ring").replaceChildren(...fibres, ...sites);
}

export class Network {
  #drawn = "";
  #refresh;

  constructor(refresh) {
    this.#refresh = refresh;
  }

  show(spans, fault, link) {
    write(byId("network-fault"), fault);
    const path = link?.qkd_path.join(" + ");
    write(
      byId("path"),
      !link || fault ? "" : path ? `keys come over ${path}` : "no path yields key",
    );
    const picture = spans.map((span) => [span.id, span.ends, span.status]);
    const drawing = JSON.stringify([picture, link?.nodes, link?.qkd_path]);
    if (drawing !== this.#drawn) drawRing(spans, link);
    this.#drawn = drawing;
    byId("ring").toggleAttribute("hidden", spans.length === 0);
    mirror(byId("spans"), spans, (span) => this.#newRow(span.id), fillRow);
    showObstacles();
  }

  #newRow(id) {
    const button = make("button");
    button.dataset.changes = "";
    const toggle = async () => {
      write(byId("span-outcome"), "");
      await change("POST", pathOf("qkd", "spans", id, button.textContent.toLowerCase()));
      await this.#refresh();
    };
    const fail = (reason) => write(byId("span-outcome"), `${id}: ${reason}`, "bad");
    button.addEventListener("click", () => attempt(toggle, fail));
    const name = make("span", "one-line", make("b", "", id), " ", make("span", "quiet"));
    return make("li", "", name, make("small", "quiet", make("span"), make("span")), button);
  }
}

function fillRow(row, span) {
  const [name, figures, button] = row.children;
  const [status, rest] = figures.children;
  write(name.lastChild, span.ends.join(" – "));
  name.title = name.textContent;
  const active = span.status === "active";
  write(status, active ? rate(span.key_rate_bps) : STATUSES[span.status], toneOf(span.status));
  write(rest, ` · QBER ${span.qber_percent.toFixed(2)}% · ${span.loss_db.toFixed(1)} dB`);
  write(button, span.enabled ? "Stop" : "Start");
  button.setAttribute("aria-label", `${button.textContent} span ${span.id}`);
}
