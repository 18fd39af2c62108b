// The frame around the pages, and which page an address leads to.

import { call, hasCredentials, v1 } from "./lib/api.js";
import { closeDialogs, toasts } from "./lib/dialog.js";
import { fill, h } from "./lib/dom.js";
import { brand, button, failure, icon, select } from "./lib/parts.js";
import { go, href, View } from "./lib/view.js";

// A section's page is pages/<section>.js, and `one` names the page for one thing in it.
const sections = new Map([
  ["health", { title: "Health" }],
  ["cluster", { title: "Cluster" }],
  ["topics", { title: "Topics", one: "topic" }],
  ["groups", { title: "Groups", one: "group" }],
  ["queues", { title: "Queues", one: "queue" }],
  ["schemas", { title: "Schemas", one: "subject" }],
]);

const main = h("main", { tabindex: -1 });
const links = [...sections].map(([name, { title }]) => h("a", { href: href(name), "data-section": name }, icon(name), title));
let view = null;
let signedIn = false;

async function openPage() {
  if (!signedIn) return;
  const previous = view;
  previous?.end();
  closeDialogs();
  const visit = (view = new View());
  const name = visit.section || "health";
  const section = sections.get(name);
  for (const link of links) link.ariaCurrent = link.dataset.section === name ? "page" : null;
  document.title = [visit.name, section?.title, "splav"].filter(Boolean).join(" · ");
  main.ariaBusy = "true";

  let content;
  try {
    if (!section) throw Object.assign(new Error("The console has no such page."), { status: 404 });
    const page = await import(`./pages/${(visit.name && section.one) || name}.js`);
    content = await page.default(visit);
  } catch (error) {
    content = failure(visit, error);
  }
  if (visit.signal.aborted) return;
  fill(main, content).ariaBusy = "false";
  if (previous) main.focus({ preventScroll: true });
  if (previous?.section !== visit.section || previous?.name !== visit.name) scrollTo(0, 0);
}

function setTheme(theme) {
  document.documentElement.dataset.theme = localStorage.theme = theme;
}

function enter(session) {
  const themes = [["system", "System theme"], ["light", "Light theme"], ["dark", "Dark theme"]];
  fill(document.body, button("Skip to the page", () => main.focus(), "skip"), toasts, h("div.shell",
    h("aside.side", h("div", brand(), h("nav", { "aria-label": "Sections" }, links), h("footer",
      h("p.muted", session.anonymous ? "Authentication is off" : session.principal),
      hasCredentials() && button("Sign out", () => location.reload()),
      select("theme", themes, localStorage.theme, { "aria-label": "Theme", onchange: (event) => setTheme(event.target.value) })))),
    main));
  signedIn = true;
  openPage();
}

async function askToSignIn() {
  signedIn = false;
  view?.end();
  closeDialogs();
  fill(main);
  (await import("./pages/sign-in.js")).default(enter);
}

function onShortcut(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.closest("input, select, textarea, dialog")) return;
  const link = links[Number.parseInt(event.key) - 1];
  const search = event.key === "/" && main.querySelector("input[type=search]");
  if (link) go(link.hash);
  if (search) {
    event.preventDefault();
    search.focus();
  }
}

setTheme(localStorage.theme ?? "system");
addEventListener("hashchange", openPage);
addEventListener("keydown", onShortcut);
addEventListener("unauthenticated", () => signedIn && askToSignIn());
call("GET", v1`session`).then(enter, (error) => {
  if (error.status === 401) askToSignIn();
  else fill(document.body, h("main", failure(location, error)));
});
