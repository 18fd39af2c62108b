// A view is one visit to a page: its address, and the requests and timers that end with it.

import { call, queryString } from "./api.js";
import { fill, h, isInUse, refill } from "./dom.js";

/** The address of a section, or of one thing in it. */
export function href(section, name, query) {
  return `#/${section}${name ? "/" + encodeURIComponent(name) : ""}${queryString(query)}`;
}

export function go(address) {
  if (address === location.hash) dispatchEvent(new Event("hashchange"));
  else location.hash = address;
}

export function parseAddress() {
  const [, section, name, query] = location.hash.match(/^#?\/?([^/?]*)\/?([^?]*)\??(.*)$/s);
  // Unlike decodeURIComponent, this takes a stray % as it stands.
  const decoded = new URLSearchParams("name=" + name.replace(/[+&]/g, encodeURIComponent)).get("name");
  return { section, name: decoded, query: Object.fromEntries(new URLSearchParams(query)) };
}

export class View {
  #ended = new AbortController();

  constructor() {
    Object.assign(this, parseAddress());
    this.signal = this.#ended.signal;
  }

  end() { this.#ended.abort(); }
  get(path, query) { return call("GET", path, { query, signal: this.signal }); }
  reload() { go(location.hash); }

  /** Keeps a page's state in its address, for reloading and sharing. */
  remember(query) {
    Object.assign(this.query, query);
    if (!this.signal.aborted) history.replaceState(null, "", href(this.section, this.name, this.query));
  }

  /** Runs a task, which handles its own errors, again and again while the tab is in sight. */
  every(seconds, task) {
    setTimeout(async () => {
      if (this.signal.aborted) return;
      if (!document.hidden) await task();
      this.every(seconds, task);
    }, seconds * 1000);
  }

  /** Draws a part of a page now, and anew every few seconds if given. The element has refresh(). */
  async live(seconds, draw) {
    const content = h("div.stack", await draw());
    const warning = h("p.notice.warn", { role: "status", hidden: true });
    let latest = 0;
    const refresh = async ({ unasked } = {}) => {
      const turn = ++latest;
      const outcome = await draw().then((drawn) => ({ drawn }), (error) => ({ error }));
      if (turn !== latest) return;
      warning.hidden = !outcome.error;
      if (outcome.error) fill(warning, "This is out of date. ", outcome.error.message);
      else if (!unasked || !isInUse(content)) refill(content, outcome.drawn);
    };
    if (seconds) this.every(seconds, () => refresh({ unasked: true }));
    return Object.assign(h("div.stack", warning, content), { refresh });
  }
}
