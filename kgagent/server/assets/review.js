import { $, acknowledge, button, call, drawVerdict, el, get } from "./client.js";

const KEYS = { a: "accept", r: "reject", e: "edit", s: "skip", u: "undo" };
const DONE = { accept: "Accepted", reject: "Rejected", edit: "Corrected" };
const FIELDS = ["head", "relation", "tail", "valid_from", "valid_to"];
let job, current, undoable, busy;

export async function show(id) {
  const jobs = (await get("jobs")).filter((one) => one.state === "done");
  $("pool").replaceChildren(...jobs.map((one) => new Option(one.name, one.id)), new Option("The graph’s own facts", "graph"));
  job = id === "graph" ? undefined : (jobs.find((one) => one.id === id) ?? jobs[0])?.id;
  $("pool").value = job ?? "graph";
  undoable = null;
  draw(null, el("p", "said waiting", "Ordering the claims"));
  await advance();
}

function draw(item, content) {
  current = item?.claim ? item : null;
  const passage = current?.claim.text && [el("h3", "", "Its text"), el("p", "passage", current.claim.text)];
  $("next").replaceChildren(el("div", "card", content ?? drawVerdict(item.record), passage));
  $("left").textContent = current ? `${item.left.toLocaleString("en")} left` : "";
  $("correction").hidden = true;
  $("decisions").hidden = false;
  for (const name of Object.values(KEYS)) $(name).hidden = name === "undo" ? !undoable : !current;
}

async function advance() {
  const asked = job;
  const item = await get("page/review", { job });
  if (asked !== job) return;
  const again = () => call("DELETE", `review${job ? `?job=${job}` : ""}`).then(advance);
  const end = el("div", "empty", el("h2", "", "Nothing is left to review"), button("Go through what was skipped", again));
  draw(item, item.left ? null : end);
}

// One at a time, so that a second key press never lands on a claim that has not been seen.
async function alone(action) {
  if (busy) return;
  busy = $("next").ariaBusy = true;
  try {
    await action();
  } finally {
    busy = $("next").ariaBusy = false;
  }
}

const decide = (decision, right) =>
  alone(async () => {
    const receipt = await call("POST", "review", { job, claim: current.claim, decision, right });
    undoable = receipt.changed && { version: receipt.version, item: current };
    if (decision !== "skip") acknowledge(receipt, `${DONE[decision]} “${current.record.triple.join(" ")}”.`);
    await advance();
  });

for (const decision of ["accept", "reject", "skip"]) $(decision).onclick = () => decide(decision);

$("undo").onclick = () =>
  alone(async () => {
    const { version, item } = undoable;
    acknowledge(await call("POST", "page/undo", { version }));
    undoable = null;
    draw(item);
  });

$("edit").onclick = () => {
  const fields = $("correction").elements;
  for (const name of FIELDS) fields[name].value = current.claim[name] ?? "";
  $("correction").hidden = false;
  $("decisions").hidden = true;
  fields.tail.select();
};

$("correction").onsubmit = (event) => {
  event.preventDefault();
  decide("edit", Object.fromEntries(new FormData($("correction"))));
};
$("correction").onreset = () => draw(current);
$("pool").onchange = () => {
  $("pool").blur();
  location.hash = `review/${$("pool").value}`;
};

addEventListener("keydown", (event) => {
  if ($("review-view").hidden || event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  if (event.key === "Escape" && !$("correction").hidden) $("correction").reset();
  const target = $(KEYS[event.key.toLowerCase()]);
  if (target?.checkVisibility() && !(event.target.matches("input, select") && event.target.checkVisibility())) {
    event.preventDefault();
    target.click();
  }
});
