// Shows JSON and other text, and the differences between two texts.

import { h } from "./dom.js";

const tokens = /"[^"\\]*(?:\\.[^"\\]*)*"|[{[]\s*[}\]]|[{}[\],:]|[^\s"{}[\],:]+/g;
// Past these, text is shown as it is, or as wholly replaced.
const maxLaidOutLength = 200_000;
const maxIndents = 32;
const maxComparisons = 4_000_000;

function isJSON(text) {
  if (text.length > maxLaidOutLength || !/^\s*[{[]/.test(text)) return false;
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/** Indents JSON token by token: parsing it would round large numbers and drop repeated names. */
export function indented(text) {
  if (!isJSON(text)) return text;
  let depth = 0;
  const newLine = () => "\n" + "  ".repeat(Math.min(depth, maxIndents));
  return text.match(tokens).map((token) => {
    switch (token) {
      case "{": case "[": depth++; return token + newLine();
      case "}": case "]": depth--; return newLine() + token;
      case ",": return token + newLine();
      case ":": return ": ";
      default: return token;
    }
  }).join("");
}

export function code(text) {
  if (!isJSON(text)) return h("pre", { tabindex: 0 }, text);
  const pieces = indented(text).split(/("[^"\\]*(?:\\.[^"\\]*)*"|[\w.+-]+)/);
  const kind = (i) => (pieces[i + 1].startsWith(":") ? "name" : pieces[i].startsWith('"') ? "text" : "literal");
  return h("pre", { tabindex: 0 }, pieces.map((piece, i) => (i % 2 ? h(`span.json-${kind(i)}`, piece) : piece)));
}

/** Marks lines by their longest common subsequence. */
export function difference(before, after) {
  const [a, b] = [before, after].map((text) => indented(text).split(/\r?\n/));
  const same = (line) => h("span", "  " + line), removed = (line) => h("del", "- " + line), added = (line) => h("ins", "+ " + line);
  let head = 0;
  while (head < a.length && a[head] === b[head]) head++;
  const lines = a.splice(0, head).map(same), tail = [];
  b.splice(0, head);
  for (; a.length && a.at(-1) === b.at(-1); b.pop()) tail.push(same(a.pop()));

  let i = 0, j = 0;
  if (a.length * b.length <= maxComparisons) {
    const common = Array.from({ length: a.length + 1 }, () => new Uint16Array(b.length + 1));
    for (let x = a.length - 1; x >= 0; x--) {
      for (let y = b.length - 1; y >= 0; y--) common[x][y] = a[x] === b[y] ? common[x + 1][y + 1] + 1 : Math.max(common[x + 1][y], common[x][y + 1]);
    }
    while (i < a.length && j < b.length) {
      if (a[i] === b[j]) {
        lines.push(same(a[i++]));
        j++;
      } else {
        lines.push(common[i + 1][j] >= common[i][j + 1] ? removed(a[i++]) : added(b[j++]));
      }
    }
  }
  return h("pre.diff", { tabindex: 0 }, lines, a.slice(i).map(removed), b.slice(j).map(added), tail.reverse());
}
