import { root, send } from "../lib/api.js";
import { code, difference } from "../lib/code.js";
import { ask, askToDelete } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { button, card, facts, field, figures, heading, link, select } from "../lib/parts.js";
import { go, href } from "../lib/view.js";
import { formatOf, register } from "./register.js";

const levels = [
  ["BACKWARD", "new readers read the last version's data"],
  ["BACKWARD_TRANSITIVE", "new readers read all earlier data"],
  ["FORWARD", "the last version's readers read new data"],
  ["FORWARD_TRANSITIVE", "all earlier readers read new data"],
  ["FULL", "both ways, with the last version"],
  ["FULL_TRANSITIVE", "both ways, with all versions"],
  ["NONE", "nothing is checked"],
];

export default async function subject(view) {
  const path = root`subjects/${view.name}`;
  const version = (number) => view.get(path + root`/versions/${number}`);
  const [numbers, latest, { compatibilityLevel: level }] = await Promise.all([
    view.get(`${path}/versions`), version("latest"), view.get(root`config/${view.name}`, { defaultToGlobal: true }),
  ]);

  const body = await view.live(0, async () => {
    const [shown, other] = await Promise.all([view.query.version ? version(view.query.version) : latest, view.query.against && version(view.query.against)]);
    const references = (shown.references ?? []).map((r) => [r.name, [link("schemas", r.subject, { version: r.version }), `, version ${r.version}`]]);
    return h("div.padded.stack",
      facts(["Schema id", other ? `${other.id} → ${shown.id}` : shown.id], ...references),
      other ? difference(other.schema, shown.schema) : code(shown.schema));
  });
  const picker = (name, label, options) => select(name, options, view.query[name], {
    "aria-label": label,
    onchange: (event) => {
      view.remember({ [name]: event.target.value });
      body.refresh();
    },
  });
  const newestFirst = numbers.toReversed();

  const remove = () => askToDelete("subject", view.name, "Its versions are hidden, and new ones are not checked against them. Records that use them can still be read.", async () => {
    await send("DELETE", path);
    go(href("schemas"));
  });
  return [
    heading({ title: view.name, above: "Schemas" },
      button("Delete", remove, "danger"), button("Set compatibility", () => setLevel(view, level)), button("New version", () => register(latest), "primary")),
    figures(["Format", formatOf(latest)], ["Versions", numbers.length], ["Latest version", latest.version], ["Compatibility", level.toLowerCase().replace("_", " ")]),
    card("Schema", [
      picker("version", "Version", newestFirst.map((n) => [n, `Version ${n}`])),
      numbers.length > 1 && picker("against", "Compare with", [["", "Compare with…"], ...newestFirst.map((n) => [n, `Changes from version ${n}`])]),
    ], body),
  ];
}

function setLevel(view, current) {
  const options = [...levels.map(([level, meaning]) => [level, `${level}: ${meaning}`]), ["", "Follow the registry's level"]];
  ask({ title: `Compatibility of ${view.name}`, verb: "Save" },
    field("Level", select("level", options, current), "It applies to versions that are registered from now on."),
    async ({ level }) => {
      await send(level ? "PUT" : "DELETE", root`config/${view.name}`, level ? { compatibility: level } : undefined);
      view.reload();
      return "Saved the compatibility level.";
    });
}
