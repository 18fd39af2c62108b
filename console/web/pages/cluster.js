import { v1 } from "../lib/api.js";
import { chart, record } from "../lib/chart.js";
import { h } from "../lib/dom.js";
import { bytes, compact, count, sum, unknown } from "../lib/format.js";
import { badge, card, figures, heading, muted } from "../lib/parts.js";
import { table } from "../lib/table.js";

export default async function cluster(view) {
  let before = null;
  return view.live(2, async () => {
    const now = await view.get(v1`cluster`);
    const samples = record("cluster", before && rates(before, now));
    before = now;
    const up = now.nodes.filter((node) => node.up).length;
    const perSecond = (format) => (n) => (n >= 0 ? `${format(n)}/s` : unknown);
    return [
      heading({ title: "Cluster", below: `As node ${now.self} sees it. The cluster id is ${now.id}.` }),
      figures(
        ["Nodes up", `${up} of ${now.nodes.length}`, up < now.nodes.length && "bad"],
        ["Topics", count(now.topics)],
        ["Partitions", count(now.partitions)],
        ["Under-replicated", count(now.under_replicated), now.under_replicated > 0 && "warn"],
        ["Offline", count(now.offline), now.offline > 0 && "bad"],
        ["Stored", bytes(sum(now.nodes, (node) => node.log_bytes))]),
      h("div.columns",
        chart("Throughput", samples, { In: "produced", Out: "fetched" }, perSecond(bytes)),
        chart("Records", samples, { In: "records" }, perSecond(compact))),
      card("Nodes", null, nodes(now)),
    ];
  });
}

// A node that was down, or has restarted and counts from zero, adds nothing.
function rates(before, now) {
  const seconds = (Date.parse(now.time) - Date.parse(before.time)) / 1000;
  const rate = (counter) => sum(now.nodes, (node) => {
    const earlier = before.nodes.find(({ id, up }) => up && id === node.id);
    return earlier ? Math.max(0, node[counter] - earlier[counter]) : 0;
  }) / seconds;
  return { produced: rate("produced_bytes"), fetched: rate("fetched_bytes"), records: rate("produced_records") };
}

function nodes(status) {
  const disk = (node) => {
    if (!node.disk_bytes) return unknown;
    const value = 1 - node.disk_free_bytes / node.disk_bytes;
    return [h("meter", { value, low: 0.8, high: 0.9, optimum: 0, "aria-label": "Disk used" }), `${bytes(node.disk_free_bytes)} free`];
  };
  return table([
    ["Node", (node) => [h("strong", node.id), " ", node.id === status.controller && badge("controller")]],
    ["State", (node) => (!node.up ? badge("Down", "bad") : node.draining ? badge("Draining", "warn") : badge("Up", "good"))],
    ["Address", (node) => [node.address, node.rack && muted(` in ${node.rack}`)]],
    ["Leaders", (node) => count(node.leaders), "number"],
    ["In sync", (node) => h(`span.${node.in_sync < node.replicas ? "warn" : ""}`, `${count(node.in_sync)} of ${count(node.replicas)}`), "number"],
    ["Clients", (node) => (node.up ? count(node.connections) : unknown), "number"],
    ["Logs", (node) => (node.up ? bytes(node.log_bytes) : unknown), "number"],
    ["Disk", disk],
  ], status.nodes);
}
