// The list of links, and that of events.

import { localTime } from "./api.js";
import { byId, clock, make, mirror, toneOf, write } from "./page.js";

const FILTER_FROM = 6;
const SHOWN_EVENTS = 200;

export function showLinks(links, chosen) {
  const secured = links.filter((link) => link.state === "secured").length;
  write(
    byId("fleet"),
    `${secured} of ${links.length} secured`,
    secured < links.length ? "warn" : "",
  );
  const filter = byId("filter");
  filter.hidden = links.length < FILTER_FROM && !filter.value;
  const wanted = filter.value.trim().toLowerCase();
  const found = links.filter((link) =>
    [link.id, link.state, link.cipher, ...link.nodes].join(" ").toLowerCase().includes(wanted),
  );
  const create = ({ id }) => {
    const radio = Object.assign(make("input"), { type: "radio", name: "link", value: id });
    const name = Object.assign(make("span", "one-line", id), { title: id });
    return make("label", "", radio, name, make("span"));
  };
  mirror(byId("links"), found, create, (row, link) => {
    row.firstChild.checked = link.id === chosen;
    write(row.lastChild, link.state, toneOf(link.state));
  });
}

export function showEvents(events) {
  const list = byId("events");
  for (const event of events.slice(-SHOWN_EVENTS)) {
    const [time, kind, subject, message, caller] = [
      make("span", "quiet", clock(localTime(event.time))),
      make("span", toneOf(event.kind.split(".").at(-1)), event.kind),
      make("span", "", event.subject),
      make("span", "", event.message),
      make("span", "quiet", event.caller ? `by ${event.caller}` : ""),
    ];
    list.prepend(make("li", "", time, kind, subject, message, caller));
  }
  while (list.children.length > SHOWN_EVENTS) list.lastChild.remove();
}
