import { $, acknowledge, badge, button, call, count, download, drawVerdict, el, get, percent, triple } from "./client.js";

const OUTCOMES = ["supported", "refuted", "uncertain", "error"];
const cards = new Map();
let timer;

// Draws the jobs, and again for as long as one is at work. A finished card is left as its user has it.
export async function show() {
  const jobs = await get("jobs");
  for (const [id, { card }] of cards) {
    if (!jobs.some((job) => job.id === id)) card.remove();
  }
  for (const job of jobs.toReversed()) {
    const known = cards.get(job.id);
    if (known?.ended) continue;
    const card = known?.card ?? el("article", "card job");
    if (!known) $("jobs").prepend(card);
    const ended = ["done", "failed"].includes(job.state);
    cards.set(job.id, { card, ended });
    if (!known || ended) card.replaceChildren(heading(job, ended), el("div"));
    card.lastChild.replaceChildren(...body(job, job === jobs[0]).filter(Boolean));
  }
  clearTimeout(timer);
  if (jobs.some((job) => !cards.get(job.id).ended)) timer = setTimeout(show, 400);
}

function heading(job, ended) {
  const total = Object.values(job.verdicts).reduce((sum, number) => sum + number, 0);
  const about = job.state === "done" && el("small", "", `${count(total, "claim")} · version ${job.version}`);
  const remove = button(ended ? "Close" : "Stop", () => call("DELETE", `jobs/${job.id}`).then(show), "quiet");
  return el("div", "heading", el("h2", "", job.name, about), remove);
}

function body(job, newest) {
  const failures = job.failures.map((failure) => el("p", "failure", failure));
  if (job.state === "failed") return failures;
  if (job.state === "done") return [...failures, ...results(job, newest)];
  const bar = el("progress");
  if (job.total) Object.assign(bar, { max: job.total, value: job.done });
  const step = job.total ? `${job.step}: ${job.done.toLocaleString("en")} of ${job.total.toLocaleString("en")}` : job.step;
  return [bar, el("p", "muted", job.state === "queued" ? "Waiting for its turn" : step || "Reading the file")];
}

function results(job, newest) {
  const path = `jobs/${job.id}`;
  const present = OUTCOMES.filter((outcome) => job.verdicts[outcome]);
  const total = present.reduce((sum, outcome) => sum + job.verdicts[outcome], 0);
  const shares = present.map((outcome) => {
    const part = el("span", `kg-${outcome}`);
    part.style.flexGrow = job.verdicts[outcome];
    return part;
  });
  const rows = el("div", "rows");
  const filters = [null, ...present].map((outcome) => {
    const number = job.verdicts[outcome] ?? total;
    const text = `${number.toLocaleString("en")} ${outcome ?? "in all"}`;
    const filter = button(text, async () => {
      for (const other of filters) other.ariaPressed = other === filter;
      rows.replaceChildren(...(await page(job, outcome, 0, number)));
    }, `chip ${outcome ? `kg-${outcome}` : ""}`);
    return filter;
  });
  if (newest) filters[0].click();
  const supported = job.verdicts.supported;
  const accept = async () => {
    if (confirm(`Add the ${count(supported, "supported claim")} to the graph?`)) {
      acknowledge(await call("POST", `${path}/accept`, {}));
    }
  };
  const actions = [
    button("Review", () => (location.hash = `review/${job.id}`), "primary"),
    supported && button("Accept supported", accept),
    el("span", "muted label", "Download"),
    button("Report", () => download(`${path}/report`, "report.html"), "quiet"),
    button("CSV", () => download(`${path}/verdicts?format=csv`, "verdicts.csv"), "quiet"),
    button("JSONL", () => download(`${path}/verdicts`, "verdicts.jsonl"), "quiet"),
    supported && button("Supported rows", () => download(`${path}/kept`, `kept-${job.name}`), "quiet"),
  ];
  return [el("div", "shares", shares), el("div", "buttons", actions), el("div", "buttons", filters), rows];
}

async function page(job, verdict, start, total) {
  const records = await get("page/rows", { job: job.id, verdict, start });
  const next = start + records.length;
  const more = button("Show more", async () => more.replaceWith(...(await page(job, verdict, next, total))), "quiet");
  return [...records.map(row), ...(next < total ? [more] : [])];
}

function row(record) {
  const chance = el("span", "muted", record.probability !== undefined && percent(record.probability));
  const details = el("details", "row", el("summary", "", el("span", "", badge(record)), triple(record.triple), chance));
  details.addEventListener("toggle", () => details.append(drawVerdict(record, { headline: false })), { once: true });
  return details;
}

async function upload(file) {
  const query = new URLSearchParams({ name: file.name });
  for (const [name, value] of new FormData($("layout"))) {
    for (const part of name === "column" ? value.split(",") : [value]) {
      if (part.trim()) query.append(name, part.trim());
    }
  }
  await call("POST", `jobs?${query}`, file);
  await show();
}

$("file").onchange = () => {
  [...$("file").files].forEach(upload);
  $("file").value = "";
};
$("drop").ondragover = (event) => {
  event.preventDefault();
  $("drop").classList.add("over");
};
$("drop").ondragleave = () => $("drop").classList.remove("over");
$("drop").ondrop = (event) => {
  event.preventDefault();
  $("drop").classList.remove("over");
  [...event.dataTransfer.files].forEach(upload);
};
