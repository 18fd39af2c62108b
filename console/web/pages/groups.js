import { v1 } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { count, duration } from "../lib/format.js";
import { badge, empty, heading, link, muted, select } from "../lib/parts.js";
import { list } from "../lib/table.js";

export default async function groups(view) {
  const silent = h("p.notice.warn", { hidden: true });
  const load = async (place) => {
    const reply = await view.get(v1`groups`, { ...place, sort: view.query.sort });
    fill(silent, `Groups may be missing: no answer from node ${reply.silent?.join(", ")}.`).hidden = !reply.silent?.length;
    return { rows: reply.groups, total: reply.total };
  };
  const onchange = (event) => {
    view.remember({ sort: event.target.value });
    all.refresh();
  };
  const all = await list(view, {
    title: "All groups", load, searchable: true, seconds: 5,
    tools: select("sort", [["", "By name"], ["lag", "Most lag first"]], view.query.sort, { "aria-label": "Order", onchange }),
    nothing: empty("No groups yet", "A group appears when a consumer joins it or commits an offset. Only groups that you may describe are listed."),
    columns: [
      ["Name", (g) => link("groups", g.group), "clip"],
      ["State", stateOf],
      ["Type", (g) => muted(g.type)],
      ["Topics", (g) => g.topics?.slice(0, 10).join(", "), "clip"],
      ["Members", (g) => count(g.member_count), "number"],
      ["Lag", (g) => count(g.lag), "number"],
      ["Behind by", (g) => duration(g.lag_seconds), "number"],
    ],
  });
  return [heading({ title: "Groups", below: "Who reads what, and how far behind they are." }), silent, all];
}

export function stateOf({ state }) {
  const tone = { Stable: "good", Empty: "muted", Dead: "muted" }[state] ?? "warn";
  return badge(state.endsWith("Rebalance") ? "Rebalancing" : state, tone);
}
