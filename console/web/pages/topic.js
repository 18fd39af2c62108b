import { send, v1 } from "../lib/api.js";
import { ask, askToDelete } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { bytes, count, duration } from "../lib/format.js";
import { badge, button, card, field, figures, heading, input, muted, tabs } from "../lib/parts.js";
import { list, table } from "../lib/table.js";
import { go, href } from "../lib/view.js";
import { produce, records } from "./records.js";

export default async function topic(view) {
  const path = v1`topics/${view.name}`;
  const [summary, tab] = await Promise.all([
    view.live(5, async () => overview(await view.get(path, { limit: 1 }))),
    tabs(view, { Records: () => records(view, path), Partitions: () => partitions(view, path), Configuration: () => configuration(view, path) }),
  ]);
  const remove = () => askToDelete("topic", view.name, "All its records are lost for good.", async () => {
    await send("DELETE", path);
    go(href("topics"));
  });
  return [
    heading({ title: view.name, above: "Topics" }, button("Delete", remove, "danger"), button("Produce a record", () => produce(view, path), "primary")),
    summary, tab,
  ];
}

function overview(t) {
  return figures(["Records", count(t.records)], ["Size", bytes(t.bytes)], ["Partitions", count(t.partitions)], ["Replicas", t.replicas],
    ["Under-replicated", count(t.under_replicated), t.under_replicated > 0 && "warn"], ["Offline", count(t.offline), t.offline > 0 && "bad"]);
}

function partitions(view, path) {
  let total;
  const load = async (place) => {
    const reply = await view.get(path, place);
    total = reply.partitions;
    return { rows: reply.page, total };
  };
  const add = () => ask({ title: `Add partitions to ${view.name}?`, verb: "Add partitions", danger: true }, [
    h("p", "This cannot be undone. Keys will map to other partitions, so a key's new records may be read before its old ones."),
    field("Partitions in all", input("partitions", { type: "number", min: total + 1, value: total + 1, required: true })),
  ], async (values) => {
    await send("PUT", `${path}/partitions`, { partitions: Number(values.partitions) });
    view.reload();
    return `${view.name} has ${values.partitions} partitions.`;
  });
  const nodes = (ids) => ids?.toSorted((a, b) => a - b).join(", ") || "none";
  return list(view, {
    title: "Partitions", load, seconds: 5, tools: button("Add partitions", add),
    columns: [
      ["Partition", (p) => h("a", { href: href("topics", view.name, { partition: p.partition }) }, p.partition)],
      ["Leader", (p) => (p.leader < 0 ? badge("Offline", "bad") : p.leader)],
      ["Replicas", (p) => nodes(p.replicas)],
      ["In sync", (p) => ((p.in_sync?.length ?? 0) < p.replicas.length ? badge(nodes(p.in_sync), "warn") : nodes(p.in_sync))],
      ["Start offset", (p) => count(p.start), "number"],
      ["End offset", (p) => count(p.end), "number"],
      ["Size", (p) => bytes(p.bytes), "number"],
    ],
  });
}

async function configuration(view, path) {
  const configs = await view.get(`${path}/configs`);
  return card("Configuration", null, table([
    ["Name", (c) => c.name, "mono"],
    ["Value", (c) => [c.value, " ", muted(inUnits(c)), " ", c.set && badge("set", "good")]],
    ["Meaning", (c) => muted(c.documentation), "wrap"],
    ["", (c) => h("button.link", { "aria-label": `Edit ${c.name}`, onclick: () => edit(view, path, c) }, "Edit"), "narrow"],
  ], configs.toSorted((a, b) => b.set - a.set)));
}

function inUnits({ name, value }) {
  const n = Number(value);
  if (!(n >= 1000 && Number.isSafeInteger(n))) return "";
  return name.endsWith(".ms") ? `(${duration(n / 1000)})` : name.endsWith(".bytes") ? `(${bytes(n)})` : "";
}

function edit(view, path, config) {
  const removesRecords = /^(retention\.|cleanup\.policy)/.test(config.name);
  const hint = h("span", inUnits(config));
  const value = input("value", { value: config.value, oninput: () => { hint.textContent = inUnits({ name: config.name, value: value.value }); } });
  const useDefault = h("input", { type: "checkbox", onchange: () => { value.disabled = useDefault.checked; } });
  ask({ title: `Change ${config.name}`, verb: "Save", danger: removesRecords }, [
    h("p.muted", config.documentation),
    field("Value", value, hint),
    config.set && h("label.row", useDefault, "Go back to the default"),
    removesRecords && h("p.notice.warn", "Records that the new value no longer keeps are lost for good."),
  ], async () => {
    await send("PATCH", `${path}/configs`, useDefault.checked ? { reset: [config.name] } : { set: { [config.name]: value.value.trim() } });
    view.reload();
    return `Saved ${config.name}.`;
  });
}
