// The dialog that moves a group's offsets, after showing what that would mean.

import { send } from "../lib/api.js";
import { ask } from "../lib/dialog.js";
import { fill, h } from "../lib/dom.js";
import { count, plural, timeInput, timeZone } from "../lib/format.js";
import { field, figures, input, select } from "../lib/parts.js";
import { table } from "../lib/table.js";

const shownMoves = 8;

export function replay(view, path, topics) {
  const to = select("to", [["time", "A time"], ["earliest", "The oldest record"], ["latest", "The end, skipping all"]], "time", { oninput: preview });
  const at = input("time", { type: "datetime-local", step: 1, value: timeInput(Date.now() - 3600_000), oninput: preview });
  const topic = select("topic", [["", "All its topics"], ...topics], "", { oninput: preview });
  const outcome = h("div.stack", { role: "status" });
  /** The request whose plan is on show. Nothing else can be confirmed. */
  let previewed, latest = 0;
  // Enter after typing a time would confirm a count that has not been read yet.
  const onkeydown = (event) => event.key === "Enter" && event.preventDefault();

  const submit = ask({ title: `Replay ${view.name}`, verb: "Move offsets", danger: true, wide: true }, [
    h("div.fields", { onkeydown }, field("Move to", to), field(`Time in ${timeZone()}`, at), field("Topic", topic)), outcome,
  ], async () => {
    const plan = await send("POST", `${path}/replay`, { ...previewed, execute: true });
    view.reload();
    return `Moved ${view.name}: ${plural(plan.replayed, "record")} to read again, ${count(plan.skipped)} skipped.`;
  });

  async function preview() {
    const turn = ++latest;
    submit.disabled = true;
    at.disabled = to.value !== "time";
    if (!at.disabled && !at.value) return fill(outcome, h("p.muted", "Choose a time."));
    try {
      const request = { to: at.disabled ? to.value : new Date(at.value).toISOString(), topics: topic.value ? [topic.value] : undefined };
      const plan = await send("POST", `${path}/replay`, request);
      if (turn !== latest) return;
      previewed = request;
      submit.disabled = plan.live_members > 0;
      fill(outcome, describe(plan, preview));
    } catch (error) {
      if (turn === latest) fill(outcome, h("p.notice.bad", error.message));
    }
  }
  preview();
}

function describe(plan, again) {
  const moves = plan.partitions.toSorted((a, b) => b.replayed + b.skipped - a.replayed - a.skipped);
  return [
    figures(["Records read again", count(plan.replayed)], ["Records skipped", count(plan.skipped), plan.skipped > 0 && "bad"], ["Lag afterwards", count(plan.lag)]),
    plan.live_members > 0 && h("p.notice.warn", `The group has ${plural(plan.live_members, "running member")}, whose commits would undo this. Stop the consumers, then `,
      h("button.link", { type: "button", onclick: again }, "check again"), "."),
    plan.warning && h("p.notice.warn", plan.warning),
    h("div.card", table([
      ["Topic", (m) => m.topic, "clip"],
      ["Partition", (m) => m.partition, "number"],
      ["Offset now", (m) => count(m.current_offset), "number"],
      ["New offset", (m) => count(m.new_offset), "number"],
      ["Read again", (m) => count(m.replayed), "number"],
      ["Skipped", (m) => count(m.skipped), "number"],
    ], moves.slice(0, shownMoves))),
    moves.length > shownMoves && h("p.muted", `These are the largest moves of ${count(moves.length)}.`),
  ];
}
