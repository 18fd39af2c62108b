import { v1 } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { clock, count, plural } from "../lib/format.js";
import { badge, facts, heading, icon } from "../lib/parts.js";
import { pageSize } from "../lib/table.js";
import { href } from "../lib/view.js";

export default async function health(view) {
  let shown = pageSize;
  const showMore = () => {
    shown += pageSize;
    page.refresh();
  };
  const page = await view.live(10, async () => {
    const report = await view.get(v1`findings`);
    const findings = report.findings ?? [], unchecked = report.unchecked ?? [];
    const critical = findings.filter((f) => f.severity === "critical").length;
    return [
      heading({ title: "Health", below: `What splav doctor finds. Checked at ${clock(report.time)}.` },
        critical > 0 && badge(`${count(critical)} critical`, "bad"),
        findings.length > critical && badge(plural(findings.length - critical, "warning"), "warn")),
      unchecked.length > 0 && h("div.notice.muted", "Not checked:", h("ul", unchecked.map((what) => h("li", what)))),
      findings.length === 0 && h("div.card.empty", h("span.good", icon("well")), h("h3", "Nothing found"),
        h("p", "This page names rebalance loops, lag near retention, stuck partitions, missing replicas, disks that fill or slow down, and dead jobs.")),
      findings.slice(0, shown).map(finding),
      findings.length > shown && h("button", { onclick: showMore }, `Show more of the other ${count(findings.length - shown)}`),
      report.omitted > 0 && h("p.muted", `${plural(report.omitted, "more finding")} did not fit in the report.`),
    ];
  });
  return page;
}

function finding(f) {
  const [label, address] = (f.queue && ["Open queue", href("queues", f.queue)])
    || (f.group && ["Open group", href("groups", f.group)])
    || (f.topic && ["Open topic", href("topics", f.topic)])
    || ["Open cluster", href("cluster")];
  return h("article.card.finding",
    h("div.row", f.severity === "critical" ? badge("Critical", "bad") : badge("Warning", "warn"), h("h2", f.what), h("a", { href: address }, label)),
    facts(["Evidence", h("ul", f.evidence?.map((line) => h("li", line)))], ["Fix", withCommands(f.fix)]));
}

const withCommands = (text) => text.split(/`([^`]+)`/).map((piece, i) => (i % 2 ? h("code", piece) : piece));
