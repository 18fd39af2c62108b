// Numbers and times as people read them.

export const unknown = "–";

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const isKnown = (n) => typeof n === "number" && n >= 0;

export const count = (n) => (isKnown(n) ? whole.format(n) : unknown);
export const compact = (n) => (isKnown(n) ? short.format(n) : unknown);
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
export const sum = (items, valueOf) => items.reduce((total, item) => total + valueOf(item), 0);

export function bytes(n) {
  if (!isKnown(n)) return unknown;
  const units = ["B", "kB", "MB", "GB", "TB", "PB"];
  let unit = 0;
  for (; n >= 999.5 && unit < units.length - 1; unit++) n /= 1000;
  return `${Number(n.toPrecision(3))} ${units[unit]}`;
}

/** Gives the two largest units, such as "3h 20m". */
export function duration(seconds) {
  if (!isKnown(seconds)) return unknown;
  if (seconds < 10) return `${Number(seconds.toFixed(1))}s`;
  const s = Math.round(seconds);
  const parts = [[Math.floor(s / 86400), "d"], [Math.floor(s / 3600) % 24, "h"], [Math.floor(s / 60) % 60, "m"], [s % 60, "s"]];
  const first = parts.findIndex(([n]) => n > 0);
  return parts.slice(first, first + 2).filter(([n]) => n > 0).map((part) => part.join("")).join(" ");
}

/** Gives "2027-01-31 23:59:59" in the browser's time zone. */
export function time(when) {
  const date = new Date(when ?? NaN);
  if (Number.isNaN(date.getTime())) return unknown;
  const two = (n) => String(n).padStart(2, "0");
  return `${date.getFullYear()}-${two(date.getMonth() + 1)}-${two(date.getDate())} ${[date.getHours(), date.getMinutes(), date.getSeconds()].map(two).join(":")}`;
}

export const clock = (when) => time(when).slice(-8);
export const timeInput = (when) => time(when).replace(" ", "T");
export const timeZone = () => Intl.DateTimeFormat().resolvedOptions().timeZone;

/** Gives "0–3, 7" for 0, 1, 2, 3 and 7. */
export function ranges(numbers) {
  const runs = [];
  for (const n of numbers.toSorted((a, b) => a - b)) {
    if (runs.at(-1)?.[1] === n - 1) runs.at(-1)[1] = n;
    else runs.push([n, n]);
  }
  return runs.map(([first, last]) => (first === last ? first : `${first}–${last}`)).join(", ");
}
