// Asks the controller once a second, and hands what it says to the parts of the page.

import { followEvents, localTime, pathOf, pause, Refusal, read, signOut } from "./api.js";
import { setObstacle } from "./controls.js";
import { History } from "./history.js";
import { LinkPanel } from "./link.js";
import { showEvents, showLinks } from "./lists.js";
import { Network } from "./network.js";
import { byId, clock, toneOf, write } from "./page.js";

const POLL_MS = 1000;
// Listing a link costs the controller a call to its agent, so a long list is asked for less often.
const LINKS_LISTED_PER_S = 20;
const CIPHERS_EVERY_S = 10;

let links = [];
let listed = 0;
let ciphers = [];
let ciphersRead = 0;
let network = { spans: [], fault: "" };
let chosen = sessionStorage.getItem("qtrunk-link");
let lastContact = null;
let linkPoll = Promise.resolve();
const histories = new Map();

const now = () => Date.now() / 1000;
const panel = new LinkPanel(refresh);
const networkPanel = new Network(() => Promise.all([refresh(), pollSpans()]));

function historyOf(id) {
  if (!histories.has(id)) histories.set(id, new History());
  return histories.get(id);
}

function draw() {
  if (lastContact === null) return;
  const link = links.find(({ id }) => id === chosen) ?? links[0];
  chosen = link?.id;
  showLinks(links, chosen);
  panel.show(link, link && historyOf(link.id), ciphers);
  networkPanel.show(network.spans, network.fault, link);
}

async function readLinks() {
  if (now() - ciphersRead > CIPHERS_EVERY_S) {
    ciphers = await read(pathOf("ciphers"));
    ciphersRead = now();
  }
  if (chosen && now() - listed < links.length / LINKS_LISTED_PER_S) {
    try {
      const link = await read(pathOf("links", chosen));
      links = links.map((old) => (old.id === link.id ? link : old));
      return [link];
    } catch (error) {
      if (!(error instanceof Refusal)) throw error; // or it has been deleted
    }
  }
  links = await read(pathOf("links"));
  listed = now();
  const ids = new Set(links.map(({ id }) => id));
  for (const id of histories.keys()) if (!ids.has(id)) histories.delete(id);
  return links;
}

async function pollLinks() {
  let fault = "";
  try {
    if (lastContact === null) await showSession();
    for (const link of await readLinks()) historyOf(link.id).add(link, now());
    lastContact = now();
  } catch {
    const age = lastContact ? `; these figures are from ${clock(lastContact)}` : "";
    fault = `the controller does not answer${age}`;
    interruptCharts();
  }
  write(byId("contact"), fault || "live", fault ? "bad" : "good");
  document.body.classList.toggle("stale", Boolean(fault));
  setObstacle("connecting", Boolean(fault));
  draw();
}

/** One poll at a time, so that an old answer never replaces a newer one. */
function refresh() {
  linkPoll = linkPoll.then(pollLinks, pollLinks);
  return linkPoll;
}

async function pollSpans() {
  try {
    network = { spans: await read(pathOf("qkd", "spans")), fault: "" };
  } catch (error) {
    if (error instanceof Refusal) network = { spans: [], fault: error.message };
  }
  draw();
}

async function showSession() {
  const { name, role } = await read("/console/session");
  write(
    byId("who"),
    `${name}, ${role === "operator" ? role : `${role}: it cannot change anything`}`,
  );
  setObstacle("role", role !== "operator");
}

function interruptCharts() {
  for (const history of histories.values()) history.interrupt();
}

function markOf({ kind, message }) {
  const [family, what] = kind.split(".");
  if (family !== "link" || ["refused", "created", "repaired"].includes(what)) return "";
  if (what === "changed")
    return message.replace(/^cipher = /, "").replace("rekey_interval_s =", "interval");
  return what === "path" ? `path ${message.split(",")[0]}` : what.replace("_", " ");
}

function takeEvents(events) {
  showEvents(events);
  for (const event of events) {
    const label = markOf(event);
    if (label)
      historyOf(event.subject).mark(localTime(event.time), label, toneOf(event.kind.split(".")[1]));
  }
}

async function repeat(poll, intervalMs) {
  for (;;) {
    if (document.hidden) interruptCharts();
    await Promise.all([document.hidden || poll(), pause(intervalMs)]);
  }
}

byId("sign-out").addEventListener("click", signOut);
for (const id of ["filter", "simulated"]) byId(id).addEventListener("input", draw);
byId("links").addEventListener("change", (event) => {
  chosen = event.target.value;
  sessionStorage.setItem("qtrunk-link", chosen);
  draw();
});
repeat(refresh, POLL_MS);
repeat(pollSpans, 2 * POLL_MS);
followEvents(takeEvents);
