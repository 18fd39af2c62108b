// The small parts that pages are made of.

import { h, svg } from "./dom.js";
import { href } from "./view.js";

const drawings = {
  health: "M3 12h4l3-7 4 14 3-7h4",
  cluster: "M4 4h16v6H4zM4 14h16v6H4zM8 7h.01M8 17h.01",
  topics: "M4 6h16M4 12h16M4 18h10",
  groups: "M9 3h6v6H9zM3 15h6v6H3zM15 15h6v6h-6zM12 9v3M6 15v-3h12v3",
  queues: "M3 13l3-8h12l3 8v6H3zM3 13h5l1 3h6l1-3h5",
  schemas: "M9 4C5 4 9 12 4 12c5 0 1 8 5 8M15 4c4 0 0 8 5 8-5 0-1 8-5 8",
  well: "M12 3a9 9 0 100 18 9 9 0 000-18M8 12.5l3 3 5-6",
};

export const icon = (name) => svg("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: drawings[name] }));
export const brand = () => h("div.brand", h("img", { src: "icon.svg", alt: "", width: 26, height: 26 }), "splav");

/** A tone is good, warn, bad or muted. */
export const badge = (text, tone = "muted") => h(`span.badge.${tone}`, text);
export const muted = (text) => h("span.muted", text);
export const link = (section, name, query) => h("a", { href: href(section, name, query) }, name);
export const button = (label, onclick, kind = "") => h(`button.${kind}`, { type: "button", onclick }, label);

/** `above` is the section that a detail page belongs to, and `below` a line of explanation. */
export function heading({ title, above, below }, ...actions) {
  return h("header.heading",
    h("div", above && h("a", { href: href(above.toLowerCase()) }, above), h("h1", title), below && h("p.muted", below)),
    h("div.row", actions));
}

export function card(title, tools, ...content) {
  return h("section.card", h("header", h("h2", title), h("div.row", tools)), content);
}

const pairs = (entries) => entries.filter(Boolean).map(([name, value, tone]) => [h("dt", name), h(`dd.${tone || ""}`, value)]);

/** Each entry is [name, value, tone], or false. */
export const figures = (...entries) => h("dl.card.figures", pairs(entries).map((pair) => h("div", pair)));
export const facts = (...entries) => h("dl.facts", pairs(entries));

export const empty = (title, ...advice) => h("div.empty", h("h3", title), h("p", advice));

/** Returns the links, and what the chosen tab draws. The first is the default. */
export async function tabs(view, drawers) {
  const titles = Object.keys(drawers);
  const chosen = titles.find((title) => title.toLowerCase() === view.query.tab) ?? titles[0];
  const tab = (title) => h("a", { href: href(view.section, view.name, { tab: title.toLowerCase() }), "aria-current": title === chosen && "page" }, title);
  const content = await drawers[chosen]().catch((error) => failure(view, error));
  return [h("nav.tabs", { "aria-label": "Views" }, titles.map(tab)), content];
}

const failures = {
  0: ["No answer"],
  403: ["You may not see this", "An administrator can grant it with the command “splav acl”."],
  404: ["Not found", "It may have been deleted."],
  503: ["Not available just now"],
};

export function failure(view, error) {
  const [title, advice] = failures[error.status] ?? ["Something went wrong"];
  return h("div.card.empty.failure", { role: "alert" }, h("h3", title), h("p", error.message), advice && h("p", advice), button("Try again", () => view.reload()));
}

export const field = (label, control, hint) => h("label.field", h("span", label), control, hint && h("small", hint));
export const input = (name, attributes) => h("input", { name, autocomplete: "off", spellcheck: "false", ...attributes });
export const textarea = (name, rows, text, attributes) => h("textarea", { name, rows, spellcheck: "false", ...attributes }, text);

/** Options are values, or [value, label]. */
export function select(name, options, chosen, attributes) {
  return h("select", { name, ...attributes }, options.map((option) => {
    const [value, label] = Array.isArray(option) ? option : [option, option];
    return h("option", { value, selected: String(value) === String(chosen) }, label);
  }));
}

/** Reads lines of name=value, as typed into a textarea. */
export function namesAndValues(text) {
  return text.split("\n").filter((line) => line.trim()).map((line) => {
    const at = line.indexOf("=");
    if (at < 1) throw new Error(`“${line}” is not name=value.`);
    return [line.slice(0, at).trim(), line.slice(at + 1).trim()];
  });
}
