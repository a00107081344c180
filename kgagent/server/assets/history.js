import { $, acknowledge, button, call, count, el, get } from "./client.js";

export async function show() {
  const head = $("about").elements.head.value.trim();
  const rows = head ? (await get("history", { head })).map(moment) : (await get("versions")).map(change);
  $("versions").replaceChildren(el("div", "card list", rows.length ? rows : el("p", "muted", `No fact has ever named “${head}”.`)));
}

function entry(version, what, action) {
  const when = new Date(version.when).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
  const about = el("small", "muted", [version.who, when, version.why].filter(Boolean).join(" · "));
  return el("div", "entry", el("b", "", `v${version.number}`), el("div", "", el("div", "", what), about), action);
}

function moment({ version, added, sentence, fact }) {
  const dates = (fact.valid_from || fact.valid_to) && ` (${fact.valid_from || "…"} to ${fact.valid_to || "…"})`;
  return entry(version, [el("span", `kg-badge kg-${added ? "supported" : "refuted"}`, added ? "added" : "removed"), " ", sentence, dates]);
}

function change(version, place) {
  const { number, kind, added, removed, labels, parent } = version;
  const parts = [
    kind === "rollback" && `to version ${parent}`,
    added && `${count(added, "fact")} added`,
    removed && `${count(removed, "fact")} removed`,
    labels && count(labels, "label"),
  ];
  const restore = async () => {
    if (!confirm(`Return the graph to version ${number}? This is a new version, so it can be undone.`)) return;
    acknowledge(await call("POST", "rollback", { version: number }));
    await show();
  };
  const what = [el("span", "kg-badge kg-neutral", kind), " ", parts.filter(Boolean).join(", ")];
  return entry(version, what, place > 0 && button("Restore", restore, "quiet"));
}

$("about").onsubmit = (event) => {
  event.preventDefault();
  show();
};
$("about").oninput = (event) => event.target.value || show();
