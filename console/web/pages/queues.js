import { send, v1 } from "../lib/api.js";
import { ask } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { count, duration } from "../lib/format.js";
import { badge, button, empty, field, heading, input, link, select } from "../lib/parts.js";
import { list, pageOf } from "../lib/table.js";
import { go, href } from "../lib/view.js";

export default async function queues(view) {
  const load = async (place) => {
    const { rows, total } = pageOf(await view.get(v1`queues`), place, (queue) => queue.name);
    const withStats = async (queue) => ({ ...queue, ...(await view.get(v1`queues/${queue.name}/stats`).catch((error) => ({ error }))) });
    return { rows: await Promise.all(rows.map(withStats)), total };
  };
  return [
    heading({ title: "Queues", below: "Jobs that one worker takes at a time, with retries and dead letters." }, button("Create queue", create, "primary")),
    await list(view, {
      title: "All queues", load, searchable: true, seconds: 5,
      nothing: empty("No queues yet", "Create one here, or with ", h("code", "splav queue create"), "."),
      columns: [
        ["Name", (q) => [link("queues", q.name), " ", q.error && h("span.warn", q.error.message)], "fill"],
        ["Ready", (q) => count(q.ready), "number"],
        ["Delayed", (q) => count(q.delayed), "number"],
        ["Running", (q) => count(q.running), "number"],
        ["Dead", (q) => (q.dead > 0 ? badge(count(q.dead), "bad") : count(q.dead)), "number"],
        ["Oldest job", (q) => duration(q.oldest_age_ms / 1000 || null), "number"],
        ["Attempts", (q) => q.attempts, "number"],
      ],
    }),
  ];
}

function create() {
  ask({ title: "Create a queue", verb: "Create" }, [
    field("Name", input("name", { required: true })),
    field("Back-offs", input("retry", { placeholder: "None" }), "The waits between attempts. “10s, 1m, 10m” means four attempts."),
    h("div.fields",
      field("Time-out", input("timeout", { placeholder: "Default" }), "How long a worker has a job, such as 30s."),
      field("Order", select("order", [["", "Any order"], ["key", "In order for each key"]]))),
  ], async ({ name, retry, timeout, order }) => {
    const queue = await send("POST", v1`queues`, {
      name: name.trim(), retry: retry.match(/[^\s,]+/g), timeout: timeout.trim() || undefined, order_by_key: order === "key",
    });
    go(href("queues", queue.name));
    return `Created ${queue.name}.`;
  });
}
