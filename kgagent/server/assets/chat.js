import { $, button, call, drawVerdict, el, get } from "./client.js";

const FOLLOW_UPS = ["Why?", "Show the source", "Accept it", "That’s wrong"];
// Kept across reloads, so that the tab's conversation is too.
const CHAT = `page/chat/${(sessionStorage.tab ??= crypto.getRandomValues(new Uint32Array(4)).join("-"))}`;
let hints = [];
let busy = false;

export async function show() {
  $("line").focus();
  if (!busy) await draw(await get(CHAT));
}

function drawLine(line) {
  if ("user" in line) return el("p", "user", line.user);
  if (line.verdict) return el("div", "card", drawVerdict(line.verdict));
  if (!line.question) return el("p", line.indent ? "said indented" : "said", line.text);
  const answer = (choice) => () => turn(`${CHAT}/answer`, { question: line.id, choice });
  const yesOrNo = line.options.length === 1;
  const options = line.options.map((text, at) => button(text, answer(at), yesOrNo ? "primary" : ""));
  const buttons = el("div", "buttons", options, button(yesOrNo ? "No" : "None of these", answer(null)));
  return el("div", "card question", el("p", "", line.question), buttons);
}

async function draw(lines) {
  $("transcript").replaceChildren(...lines.map(drawLine));
  $("welcome").hidden = lines.length > 0;
  const asking = lines.at(-1)?.question;
  const offered = asking || !lines.length ? [] : [...(lines.some((line) => line.verdict) ? FOLLOW_UPS : []), "/new"];
  hints = offered.map((text) => button(text === "/new" ? "New conversation" : text, () => say(text), "chip"));
  $("hints").replaceChildren(...hints);
  // A long answer is read from its start.
  const last = asking ? $("transcript").lastChild : [...$("transcript").querySelectorAll(".user")].at(-1);
  last?.scrollIntoView({ block: "start" });
  if (!lines.length) {
    const examples = await get("page/examples");
    $("examples").replaceChildren(...examples.map((text) => button(text, () => say(text), "chip")));
  }
}

async function turn(path, body) {
  if (busy) return;
  busy = true;
  const pending = [body.text && el("p", "user", body.text), el("p", "said waiting", "Working")].filter(Boolean);
  $("welcome").hidden = true;
  $("transcript").append(...pending);
  pending.at(-1).scrollIntoView({ block: "start" });
  try {
    await draw(await call("POST", path, body));
  } catch (error) {
    $("line").value ||= body.text ?? "";
    throw error;
  } finally {
    pending.forEach((node) => node.remove());
    busy = false;
  }
}

const say = (text) => turn(CHAT, { text });

$("say").onsubmit = (event) => {
  event.preventDefault();
  const text = $("line").value.trim();
  if (!text || busy) return;
  $("line").value = "";
  say(text);
};

$("line").onkeydown = (event) => {
  if (event.key === "Enter" && !event.shiftKey && !event.isComposing) {
    event.preventDefault();
    $("say").requestSubmit();
  } else if (event.key === "Tab" && !event.shiftKey && $("hints").querySelector(".name")) {
    event.preventDefault();
    $("hints").firstChild.click();
  }
};

// Offers the names that the line's last few words begin.
$("line").oninput = async () => {
  const text = $("line").value;
  const { typed, names } = text ? await get("page/names", { line: text.slice(-200) }) : { names: [] };
  if ($("line").value !== text) return;
  const complete = (name) => () => {
    $("line").value = text.slice(0, -typed.length) + name;
    $("line").focus();
    $("hints").replaceChildren(...hints);
  };
  const chips = names.filter((name) => name !== typed).map((name) => button(name, complete(name), "chip name"));
  $("hints").replaceChildren(...(chips.length ? chips : hints));
};
