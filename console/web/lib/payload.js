// The key, value and headers of a record or a job.

import { code } from "./code.js";
import { h } from "./dom.js";
import { badge, facts, muted } from "./parts.js";

const previewLength = 200;

const textOf = (item, part) => item[`${part}_decoded`] ?? item[part];

/** One line of the key or the value, for a table. */
export function preview(item, part) {
  const text = textOf(item, part), base64 = item[`${part}_base64`];
  if (text === undefined && base64) return [badge("base64"), " ", base64.slice(0, previewLength)];
  return text?.slice(0, previewLength) || muted(text === undefined ? "null" : "empty");
}

function whole(item, part, title) {
  const text = textOf(item, part) ?? item[`${part}_base64`];
  const schema = item[`${part}_schema_id`];
  const note = item[`${part}_decoded`] ? `decoded with schema ${schema}` : text && item[part] === undefined && "base64";
  return h("section", h("h3", title, " ", note && badge(note)), text ? code(text) : preview(item, part));
}

export function contents(item) {
  const inFull = (header, part) => h("span.mono", header[part] || (header[`${part}_base64`] ? [badge("base64"), " ", header[`${part}_base64`]] : preview(header, part)));
  return [
    item.decode_error && h("p.notice.warn", "Not decoded: ", item.decode_error),
    item.truncated && h("p.notice.warn", "Only the start of this record is shown. ", h("code", "splav consume"), " prints all of it."),
    whole(item, "key", "Key"),
    whole(item, "value", "Value"),
    item.headers?.length > 0 && h("section", h("h3", "Headers"), facts(...item.headers.map((header) => [inFull(header, "key"), inFull(header, "value")]))),
  ];
}
