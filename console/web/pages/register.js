// The dialog that checks and registers a schema.

import { root, send } from "../lib/api.js";
import { indented } from "../lib/code.js";
import { ask } from "../lib/dialog.js";
import { fill, h } from "../lib/dom.js";
import { button, field, input, select, textarea } from "../lib/parts.js";
import { go, href } from "../lib/view.js";

const formats = { AVRO: "Avro", PROTOBUF: "Protobuf", JSON: "JSON Schema" };

export const formatOf = (version) => formats[version.schemaType ?? "AVRO"];

/** Starts from a subject's latest version, if there is one. */
export function register(latest) {
  const subject = input("subject", { required: true, value: latest?.subject, readonly: Boolean(latest), placeholder: "orders-value" });
  const format = select("format", Object.entries(formats), latest?.schemaType);
  const text = textarea("schema", 14, latest && indented(latest.schema), { required: true, autofocus: Boolean(latest), oninput: () => fill(verdict) });
  const references = textarea("references", 2, latest?.references?.map((r) => `${r.name} ${r.subject} ${r.version}`).join("\n"));
  const verdict = h("div", { role: "status" });
  const definition = () => ({ schema: text.value, schemaType: format.value, references: parseReferences(references.value) });

  async function check() {
    if (!text.form.reportValidity()) return;
    try {
      const reply = await send("POST", root`compatibility/subjects/${subject.value.trim()}/versions`, definition(), { verbose: true });
      fill(verdict, reply.is_compatible
        ? h("p.notice.good", "Compatible: it can be registered.")
        : h("div.notice.bad", "Not compatible:", h("ul", reply.messages.map((message) => h("li", message)))));
    } catch (error) {
      fill(verdict, h("p.notice.bad", error.message));
    }
  }

  ask({ title: latest ? "Register a new version" : "Register a schema", verb: "Register", wide: true, tools: button("Check compatibility", check) }, [
    h("div.fields", field("Subject", subject), field("Format", format)),
    field("Schema", text),
    field("References", references, "One a line, if any: the name in the schema, its subject and its version."),
    verdict,
  ], async () => {
    const name = subject.value.trim();
    const { id } = await send("POST", root`subjects/${name}/versions`, definition());
    go(href("schemas", name));
    return `Registered with the schema id ${id}.`;
  });
}

function parseReferences(text) {
  return text.split("\n").map((line) => line.trim()).filter(Boolean).map((line) => {
    const [, name, subject, version] = line.match(/^(\S+)\s+(\S.*)\s(\d+)$/) ?? [];
    if (!name) throw new Error(`The reference “${line}” is not a name, a subject and a version.`);
    return { name, subject: subject.trim(), version: Number(version) };
  });
}
