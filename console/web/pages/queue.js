import { send, v1 } from "../lib/api.js";
import { chart, record } from "../lib/chart.js";
import { ask, askToDelete, closeDialogs, show } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { compact, count, duration, plural, time } from "../lib/format.js";
import { button, card, empty, facts, failure, field, figures, heading, input, link, muted, textarea } from "../lib/parts.js";
import { contents, preview } from "../lib/payload.js";
import { pager, pageSize, table } from "../lib/table.js";
import { go, href } from "../lib/view.js";

export default async function queue(view) {
  const path = v1`queues/${view.name}`;
  const about = await view.get(path);
  const [stats, dead] = await Promise.all([
    view.live(2, async () => overview(about, await view.get(`${path}/stats`))),
    deadJobs(view, path).catch((error) => failure(view, error)),
  ]);
  const remove = () => askToDelete("queue", view.name, "Its jobs and its dead letters are lost for good.", async () => {
    await send("DELETE", path);
    go(href("queues"));
  });
  return [
    heading({ title: view.name, above: "Queues" }, button("Delete", remove, "danger"), button("Send a job", () => sendJob(view, path), "primary")),
    stats, dead,
  ];
}

function overview(about, stats) {
  return [
    figures(["Ready", count(stats.ready)], ["Delayed", count(stats.delayed)], ["Running", count(stats.running)],
      ["Dead", count(stats.dead), stats.dead > 0 && "bad"], ["Oldest job", duration(stats.oldest_age_ms / 1000 || null)]),
    h("div.columns",
      chart("Jobs", record(`queue ${about.name}`, stats), { Ready: "ready", Running: "running" }, compact),
      card("Settings", null, h("div.padded", facts(
        ["Attempts", about.attempts],
        ["Back-offs", about.retry.join(", ") || muted("none")],
        ["Time-out", about.timeout],
        ["Order", about.order_by_key ? "in order for each key" : "any"],
        ["Most jobs", about.max_length ? plural(about.max_length, "job") : "no limit"],
        ["Topics", [link("topics", about.name), ", ", link("topics", about.dead_letter_topic)]])))),
  ];
}

// The list does not renew itself, so that rows do not move while they are being chosen.
async function deadJobs(view, path) {
  const starts = [""];
  const chosen = new Set();

  const retry = (what, request) => ask({ title: `Retry ${what}?`, verb: "Retry" },
    h("p", "Workers get each as a new job with fresh attempts, and it leaves this list."),
    async () => {
      const { retried } = await send("POST", `${path}/dead/retry`, request);
      view.reload();
      return `Retried ${plural(retried, "job")}.`;
    });
  const retryChosen = button("Retry selected", () => retry(plural(chosen.size, "dead job"), { ids: [...chosen] }));
  const retryAll = button("Retry all", () => retry("every dead job", { all: true }));
  const choose = (id, on) => {
    if (on) chosen.add(id);
    else chosen.delete(id);
    retryChosen.disabled = chosen.size === 0;
  };
  const open = (job) => show(`Dead job ${job.id}`, [
    facts(["Reason", job.reason || muted("none given")], ["Attempts", job.attempts], ["Died", time(job.sent_at)], ["Was job", job.origin]),
    contents({ ...job, headers: job.headers.filter(({ key }) => !key?.startsWith("__dlq.errors.")) }), // those are the facts above
  ], button("Retry this job", () => {
    closeDialogs();
    retry(`the dead job ${job.id}`, { ids: [job.id] });
  }, "primary"));

  const body = await view.live(0, async () => {
    const { jobs, next } = await view.get(`${path}/dead`, { from: starts.at(-1), max: pageSize });
    const hasMore = next && (await view.get(`${path}/dead`, { from: next, max: 1 })).jobs.length > 0;
    chosen.clear();
    retryChosen.disabled = true;
    retryAll.disabled = jobs.length === 0 && starts.length === 1;
    if (retryAll.disabled) return empty("No dead jobs", "A job comes here when it is rejected, expires or runs out of attempts.");

    const checkbox = (label, change) => h("input", { type: "checkbox", "aria-label": label, onchange: (event) => change(event.target.checked) });
    const boxes = new Map(jobs.map(({ id }) => [id, checkbox(`Select ${id}`, (on) => choose(id, on))]));
    const all = checkbox("Select all on this page", (on) => boxes.forEach((box, id) => choose(id, (box.checked = on))));
    const turn = (move) => () => {
      move();
      body.refresh();
    };
    return h("div", table([
      [all, (job) => boxes.get(job.id), "narrow"],
      ["Job", (job) => button(job.id, () => open(job), "link"), "narrow"],
      ["Died", (job) => time(job.sent_at), "narrow"],
      ["Attempts", (job) => job.attempts, "number.narrow"],
      ["Reason", (job) => job.reason?.slice(0, 300), "wrap"],
      ["Value", (job) => preview(job, "value"), "clip.mono"],
    ], jobs), (hasMore || starts.length > 1) && pager(`Page ${starts.length}`, starts.length > 1 && turn(() => starts.pop()), hasMore && turn(() => starts.push(next))));
  });
  return card("Dead jobs", [button("Refresh", () => body.refresh()), retryChosen, retryAll], body);
}

function sendJob(view, path) {
  ask({ title: `Send a job to ${view.name}`, verb: "Send" }, [
    field("Value", textarea("value", 7)),
    h("div.fields", field("Key", input("key", { placeholder: "None" })), field("Delay", input("delay", { placeholder: "None, or such as 90s" }))),
  ], async ({ value, key, delay }) => {
    const { jobs: [sent] } = await send("POST", `${path}/batch`, { jobs: [{ value, key: key || undefined, delay: delay.trim() }] });
    if (sent.error) throw new Error(sent.error.message);
    return `Sent job ${sent.id}.`;
  });
}
