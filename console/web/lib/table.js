// Tables, and lists that draw one page of a table at a time.

import { h } from "./dom.js";
import { count } from "./format.js";
import { button, card, empty, input } from "./parts.js";

export const pageSize = 50;

/** Each column is [title, cell of a row, classes]. */
export function table(columns, rows) {
  return h("div.scroll", h("table",
    h("thead", h("tr", columns.map(([title, , kind = ""]) => h(`th.${kind.replace("mono", "")}`, { scope: "col" }, title)))),
    h("tbody", rows.map((row) => h("tr", columns.map(([, cell, kind = ""]) => h(`td.${kind}`, [cell(row)])))))));
}

export function pager(summary, previous, next) {
  const turn = (label, action) => Object.assign(button(label, action), { disabled: !action });
  return h("div.pager", h("span", summary), (previous || next) && h("div.row", turn("Previous", previous), turn("Next", next)));
}

/**
 * A card with a table that is paged, and searched if `searchable`. load({q, offset, limit})
 * gives {rows, total}. The place and the search are kept in the address.
 */
export async function list(view, { title, columns, load, nothing, searchable, seconds, tools }) {
  let offset = Math.max(0, Number.parseInt(view.query.offset) || 0);
  let search = (searchable && view.query.search) || "";
  const turnTo = (place) => {
    offset = Math.max(0, place);
    view.remember({ offset: offset || "", ...(searchable && { search }) });
    body.refresh();
  };
  const draw = async () => {
    const { rows, total } = await load({ q: search, offset, limit: pageSize });
    if (total === 0) return search ? empty("Nothing matches", `No name contains “${search}”.`) : nothing;
    if (offset >= total) { // the list has shrunk
      offset = 0;
      return draw();
    }
    const end = offset + rows.length;
    return h("div", table(columns, rows), total > pageSize && pager(`${count(offset + 1)} to ${count(end)} of ${count(total)}`,
      offset > 0 && (() => turnTo(offset - pageSize)), end < total && (() => turnTo(end))));
  };
  const body = await view.live(seconds, draw);

  let typing;
  const oninput = (event) => {
    search = event.target.value.trim();
    clearTimeout(typing);
    typing = setTimeout(() => turnTo(0), 120);
  };
  const box = searchable && input("search", { type: "search", value: search, placeholder: "Search by name  ( / )", "aria-label": "Search by name", oninput });
  return Object.assign(card(title, [tools, box], body), { refresh: body.refresh });
}

/** Is a list's load for rows that are all at hand. */
export function pageOf(all, { q, offset, limit }, nameOf) {
  const found = q ? all.filter((row) => nameOf(row).toLowerCase().includes(q.toLowerCase())) : all;
  return { rows: found.slice(offset, offset + limit), total: found.length };
}
