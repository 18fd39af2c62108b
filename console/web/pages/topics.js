import { send, v1 } from "../lib/api.js";
import { ask } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { bytes, count } from "../lib/format.js";
import { badge, button, empty, field, heading, input, link, namesAndValues, select, textarea } from "../lib/parts.js";
import { list } from "../lib/table.js";
import { go, href } from "../lib/view.js";

export default async function topics(view) {
  const load = async (place) => {
    const reply = await view.get(v1`topics`, { ...place, internal: view.query.internal });
    return { rows: reply.topics, total: reply.total };
  };
  const onchange = (event) => {
    view.remember({ internal: event.target.value });
    all.refresh();
  };
  const all = await list(view, {
    title: "All topics", load, searchable: true, seconds: 5,
    tools: select("internal", [["", "Without internal topics"], ["true", "With internal topics"]], view.query.internal, { "aria-label": "Internal topics", onchange }),
    nothing: empty("No topics yet", "Create one here, or with ", h("code", "splav topic create"), ". Only topics that you may describe are listed."),
    columns: [
      ["Name", (t) => [link("topics", t.name), " ", t.queue && badge("queue"), t.internal && badge("internal")], "fill"],
      ["State", state],
      ["Partitions", (t) => count(t.partitions), "number"],
      ["Replicas", (t) => t.replicas, "number"],
      ["Records", (t) => count(t.records), "number"],
      ["Size", (t) => bytes(t.bytes), "number"],
    ],
  });
  return [heading({ title: "Topics", below: "Sizes are those of one replica." }, button("Create topic", create, "primary")), all];
}

function state(topic) {
  if (topic.offline > 0) return badge(`${count(topic.offline)} offline`, "bad");
  return topic.under_replicated > 0 ? badge(`${count(topic.under_replicated)} under-replicated`, "warn") : badge("In sync", "good");
}

function create() {
  const number = (name) => input(name, { type: "number", min: 1, placeholder: "Default" });
  ask({ title: "Create a topic", verb: "Create" }, [
    field("Name", input("name", { required: true })),
    h("div.fields", field("Partitions", number("partitions")), field("Replicas", number("replicas"))),
    field("Configs", textarea("configs", 3, "", { placeholder: "cleanup.policy=compact" }), "One name=value a line, if any."),
  ], async ({ name, partitions, replicas, configs }) => {
    const topic = await send("POST", v1`topics`, {
      name: name.trim(), partitions: Number(partitions), replicas: Number(replicas), configs: Object.fromEntries(namesAndValues(configs)),
    });
    go(href("topics", topic.name));
    return `Created ${topic.name}.`;
  });
}
