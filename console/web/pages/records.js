// A topic's records: browsing, searching, tailing and producing.

import { call, send } from "../lib/api.js";
import { ask, show } from "../lib/dialog.js";
import { fill, h, isInUse, refill } from "../lib/dom.js";
import { bytes, count, plural, ranges, time, timeInput, timeZone } from "../lib/format.js";
import { button, empty, facts, field, input, namesAndValues, select, textarea } from "../lib/parts.js";
import { contents, preview } from "../lib/payload.js";
import { pageSize, table } from "../lib/table.js";

const maxRows = 500;
// The node scans only so much for one request. A search asks again until it has a page, or for this long.
const searchMs = 5000;

export async function records(view, path) {
  const results = h("div");
  const status = h("span", { role: "status" });
  const more = button("Load more", () => load(scan));
  const tail = button("Live tail", () => {
    if (tail.ariaPressed !== "true") return filters.reportValidity() && search(true);
    tail.ariaPressed = "false";
    draw();
  });
  const filters = filterForm(view.query, tail, () => search(false));
  /** The search under way. A reply to an earlier one is dropped. */
  let scan;

  const fetchPage = (s, cursor, limit = pageSize) => call("POST", `${path}/records/search`, {
    signal: view.signal, body: { ...s.query, limit, ...(cursor && { from: undefined, cursor }) },
  });

  function search(tailing) {
    const values = Object.fromEntries(new FormData(filters));
    view.remember({ offset: "", time: "", ...values, from: values.from === "newest" ? "" : values.from });
    tail.ariaPressed = String(tailing);
    scan = { query: queryOf(tailing ? { ...values, from: "newest" } : values), rows: [], scanned: 0 };
    return load(scan, tailing);
  }

  async function load(s, onePage) {
    if (s.busy) return;
    s.busy = true;
    const enough = s.rows.length + pageSize, deadline = Date.now() + searchMs;
    try {
      do {
        fill(status, `Searching… ${count(s.scanned)} scanned`);
        const page = await fetchPage(s, s.next);
        Object.assign(s, { rows: [...s.rows, ...page.records], scanned: s.scanned + page.scanned, next: page.next, unavailable: page.unavailable, error: null });
        s.tail ??= page.tail;
      } while (s === scan && s.next && !onePage && s.rows.length < enough && Date.now() < deadline);
    } catch (error) {
      s.error = error;
    }
    s.rows = s.rows.slice(-maxRows);
    s.busy = false;
    if (s === scan) draw();
  }

  async function follow() {
    const s = scan;
    if (tail.ariaPressed !== "true" || s.busy || !s.tail || isInUse(results)) return;
    try {
      const page = await fetchPage(s, s.tail, maxRows);
      const rows = [...page.records.toReversed(), ...s.rows];
      Object.assign(s, { rows: rows.slice(0, maxRows), tail: page.tail, behind: Boolean(page.next), unavailable: page.unavailable, error: null });
      if (rows.length > maxRows) s.next = null; // what it leads to no longer follows the last row
    } catch (error) {
      s.error = error;
    }
    if (s === scan) draw();
  }

  function draw() {
    const tailing = tail.ariaPressed === "true";
    refill(results,
      scan.error && h("div.padded", h("p.notice.bad", { role: "alert" }, scan.error.message)),
      scan.unavailable?.length > 0 && h("div.padded", h("p.notice.warn", `These partitions did not answer, so their records are missing: ${ranges(scan.unavailable)}.`)),
      scan.rows.length > 0 ? rowsOf(scan.rows) : !scan.error && nothing(scan, tailing));
    fill(status, tailing
      ? (scan.behind ? "Following, but records arrive faster than they are shown. Narrow the search." : "Following new records…")
      : `${plural(scan.rows.length, "record")} shown, ${count(scan.scanned)} scanned. Times are in ${timeZone()}.`);
    more.hidden = tailing || !scan.next;
  }

  // A slow search must not hold back the page, which says how far it has come.
  more.hidden = true;
  const first = search(false);
  if (!scan.query.key && !scan.query.contains) await first;
  view.every(1, follow);
  return [h("div.card", filters), h("section.card", results, h("div.pager", status, more))];
}

function filterForm(state, tail, onSearch) {
  const offset = field("Offset", input("offset", { type: "number", min: 0, required: true, value: state.offset || 0 }));
  const at = field("Time", input("time", { type: "datetime-local", step: 1, required: true, value: state.time || timeInput(Date.now() - 3600_000) }));
  const reveal = () => {
    for (const [name, label] of Object.entries({ offset, time: at })) label.hidden = label.querySelector("input").disabled = from.value !== name;
  };
  const from = select("from", [["newest", "Newest first"], ["earliest", "Oldest first"], ["offset", "From an offset"], ["time", "From a time"]], state.from, { onchange: reveal });
  reveal();
  const onsubmit = (event) => {
    event.preventDefault();
    onSearch();
  };
  return h("form.filters", { onsubmit },
    field("Start", from), offset, at,
    field("Partition", input("partition", { type: "number", min: 0, placeholder: "All", value: state.partition })),
    field("Key", input("key", { placeholder: "Any", value: state.key })),
    field("Contains", input("contains", { type: "search", placeholder: "Any text", value: state.contains })),
    h("button", "Search"), tail);
}

function queryOf({ from, offset, time: at, partition, key, contains }) {
  const starts = { earliest: "earliest", offset: String(Number(offset)), time: at && new Date(at).toISOString() };
  return { from: starts[from], partitions: partition ? [Number(partition)] : undefined, key: key || undefined, contains };
}

function nothing({ query, next }, tailing) {
  if (tailing) return empty("Waiting for records", "They appear here as they are produced.");
  if (next) return empty("Nothing found so far", "Load more to search further.");
  return Object.values(query).some(Boolean)
    ? empty("No records match", "Try an earlier start, or fewer filters.")
    : empty("No records", "Produce one, or start the live tail and wait for some.");
}

function rowsOf(rows) {
  const open = (r) => show(`Offset ${r.offset} of partition ${r.partition}`, [facts(["Time", r.time], ["Size", bytes(r.bytes)]), contents(r)]);
  return table([
    ["Offset", (r) => button(r.offset, () => open(r), "link"), "number.narrow"],
    ["Partition", (r) => r.partition, "number.narrow"],
    ["Time", (r) => time(r.time), "narrow"],
    ["Key", (r) => preview(r, "key"), "clip.narrow.mono"],
    ["Value", (r) => preview(r, "value"), "fill.mono"],
  ], rows);
}

export function produce(view, path) {
  const value = textarea("value", 7);
  const tombstone = h("input", { type: "checkbox", onchange: () => { value.disabled = tombstone.checked; } });
  ask({ title: `Produce to ${view.name}`, verb: "Produce" }, [
    h("div.fields", field("Key", input("key", { placeholder: "None" })), field("Partition", input("partition", { type: "number", min: 0, placeholder: "By key" }))),
    field("Value", value, "Sent as it is typed, in UTF-8."),
    h("label.row", tombstone, "Null value, which deletes the key from a compacted topic"),
    field("Headers", textarea("headers", 2), "One name=value a line, if any."),
  ], async ({ key, partition, headers }) => {
    const stored = await send("POST", `${path}/records`, {
      key: key || undefined, value: tombstone.checked ? undefined : value.value, partition: partition ? Number(partition) : undefined,
      headers: namesAndValues(headers).map(([name, text]) => ({ key: name, value: text })),
    });
    view.reload();
    return `Stored at offset ${stored.offset} of partition ${stored.partition}.`;
  });
}
