import { root } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { badge, button, empty, heading, link } from "../lib/parts.js";
import { list, pageOf } from "../lib/table.js";
import { formatOf, register } from "./register.js";

export default async function schemas(view) {
  const [subjects, config] = await Promise.all([view.get(root`subjects`), view.get(root`config`)]);
  const latest = async (subject) => view.get(root`subjects/${subject}/versions/latest`);
  const load = async (place) => {
    const { rows, total } = pageOf(subjects, place, (subject) => subject);
    return { rows: await Promise.all(rows.map((subject) => latest(subject).catch((error) => ({ subject, error })))), total };
  };
  return [
    heading({ title: "Schemas", below: `Compatibility is ${config.compatibilityLevel}, unless a subject sets its own.` },
      button("Register schema", () => register(), "primary")),
    await list(view, {
      title: "All subjects", load, searchable: true,
      nothing: empty("No schemas yet", "Register one here, or point a serializer's ", h("code", "schema.registry.url"), " at this node."),
      columns: [
        ["Subject", (v) => [link("schemas", v.subject), " ", v.error && h("span.warn", v.error.message)], "fill"],
        ["Format", (v) => v.id && badge(formatOf(v))],
        ["Latest version", (v) => v.version, "number"],
        ["Schema id", (v) => v.id, "number"],
      ],
    }),
  ];
}
