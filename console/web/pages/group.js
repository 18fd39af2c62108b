import { send, v1 } from "../lib/api.js";
import { chart, record } from "../lib/chart.js";
import { askToDelete } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { compact, count, duration, ranges, time } from "../lib/format.js";
import { badge, button, empty, figures, heading, link, muted, tabs } from "../lib/parts.js";
import { list, pageOf, pageSize } from "../lib/table.js";
import { go, href } from "../lib/view.js";
import { stateOf } from "./groups.js";
import { replay } from "./replay.js";

const causes = {
  joined: ["Joined"], left: ["Left"], subscription: ["Subscription"],
  session_timeout: ["Session timed out", "bad"], poll_timeout: ["Poll timed out", "bad"],
};

// Kafka writes a slash before the address.
const hostOf = ({ host }) => host?.replace(/^\//, "");

export default async function group(view) {
  const path = v1`groups/${view.name}`;
  // The overview asks the node, and the table below draws from the same reply.
  let detail, table, offset = Math.max(0, Number.parseInt(view.query.offset) || 0);
  const ask = async () => {
    const asked = offset, reply = await view.get(path, { offset, limit: pageSize });
    if (asked === offset) detail = reply;
  };
  const summary = await view.live(2, async () => {
    await ask();
    table?.refresh({ unasked: true });
    return overview(detail);
  });
  const partitions = async (place) => {
    if (place.offset !== offset) {
      offset = place.offset;
      await ask();
    }
    return { rows: detail.page, total: detail.partitions };
  };
  const show = async (options) => (table = await list(view, options));
  const tab = await tabs(view, {
    Partitions: () => show({ ...partitionTable, load: partitions }),
    Members: () => show({ ...memberTable, load: (place) => pageOf(detail.members ?? [], place) }),
    Rebalances: () => show({ ...rebalanceTable, load: (place) => pageOf(detail.rebalances?.toReversed() ?? [], place) }),
  });

  const remove = () => askToDelete("group", view.name, "Its offsets are lost. Consumers that join it later start where their auto.offset.reset says.", async () => {
    await send("DELETE", path);
    go(href("groups"));
  });
  return [
    heading({ title: view.name, above: "Groups" }, button("Delete", remove, "danger"), button("Replay", () => replay(view, path, detail.topics ?? []), "primary")),
    summary, tab,
  ];
}

function overview(g) {
  const samples = record(`group ${g.group}`, { lag: g.lag ?? NaN, seconds: g.lag_seconds ?? NaN });
  return [
    figures(["State", stateOf(g)], ["Members", count(g.member_count)], ["Lag", count(g.lag)], ["Behind by", duration(g.lag_seconds)],
      ["Type", g.type], ["Coordinator", `node ${g.coordinator}`]),
    h("div.columns", chart("Lag in records", samples, { Now: "lag" }, compact), g.type !== "share" && chart("Lag in time", samples, { Now: "seconds" }, duration)),
  ];
}

const partitionTable = {
  title: "Partitions",
  nothing: empty("No partitions", "The group has no assignment and no committed offset."),
  columns: [
    ["Topic", (p) => link("topics", p.topic, { partition: p.partition, ...(p.lag > 0 && { from: "offset", offset: p.committed }) }), "clip"],
    ["Partition", (p) => p.partition, "number"],
    ["Member", (p) => p.member ?? muted("none"), "clip.mono"],
    ["Committed", (p) => count(p.committed), "number"],
    ["End", (p) => count(p.end), "number"],
    ["Lag", (p) => count(p.lag), "number"],
    ["Behind by", (p) => duration(p.lag_seconds), "number"],
  ],
};

const memberTable = {
  title: "Members",
  nothing: empty("No members", "No consumer of this group is running. Its offsets are kept."),
  columns: [
    ["Member", (m) => m.id, "wrap.mono"],
    ["Client", (m) => m.client, "clip"],
    ["Host", hostOf],
    ["Assignment", (m) => {
      const topics = Object.entries(m.assignment ?? {}).map(([topic, numbers]) => h("div", link("topics", topic), " ", ranges(numbers ?? [])));
      return topics.length > 0 ? topics : badge("idle", "warn");
    }, "wrap"],
  ],
};

const rebalanceTable = {
  title: "Recent rebalances",
  nothing: empty("No recent rebalances", "The history starts afresh when the group moves to another node."),
  columns: [
    ["Time", (e) => time(e.time), "narrow"],
    ["Generation", (e) => e.generation, "number.narrow"],
    ["Cause", (e) => badge(...(causes[e.cause] ?? ["Other"])), "narrow"],
    ["Client", (e) => h("span", { title: e.member }, e.client, " ", muted(hostOf(e))), "clip"],
    ["What happened", (e) => [e.reason, e.client_reason && h("div.muted", "The client said: ", e.client_reason)], "wrap"],
  ],
};
