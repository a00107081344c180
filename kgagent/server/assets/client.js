// Calling the server, and what every view shares.
export const { el, badge, triple, percent, drawVerdict } = kgagent;
export const $ = (id) => document.getElementById(id);
export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

let unlocking;

function askForToken(refused) {
  if (refused && !unlocking) notify("That is not the server’s token.", true);
  return (unlocking ??= new Promise((resolve) => {
    $("unlock").onclose = () => {
      sessionStorage.token = $("token").value.trim();
      $("token").value = "";
      unlocking = null;
      resolve();
    };
    $("unlock").showModal();
  }));
}

// Returns the response, whatever its status. A `body` that is no file is sent as JSON.
export async function send(method, path, body) {
  const token = sessionStorage.token;
  const headers = token ? { authorization: `Bearer ${token}` } : {};
  const json = body !== undefined && !(body instanceof Blob) && typeof body !== "string";
  if (body !== undefined) headers["content-type"] = body instanceof Blob ? "application/octet-stream" : "application/json";
  const response = await fetch(path, { method, headers, body: json ? JSON.stringify(body) : body }).catch(() => {
    throw new Error("The server does not answer. Is `kgagent serve` still running?");
  });
  if (response.status !== 401) return response;
  if (token === sessionStorage.token) await askForToken(token);
  return send(method, path, body);
}

async function succeeded(response) {
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  throw new Error(problem.detail ?? "That failed; the server’s log says why.");
}

export async function call(method, path, body) {
  const response = await succeeded(await send(method, path, body));
  if (method !== "GET") showStatus();
  return response.status === 204 ? null : response.json();
}

export function get(path, parameters = {}) {
  const given = Object.entries(parameters).filter(([, value]) => value);
  return call("GET", `${path}?${new URLSearchParams(given)}`);
}

export async function download(path, name) {
  const response = await succeeded(await send("GET", path));
  const link = Object.assign(el("a"), { href: URL.createObjectURL(await response.blob()), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

export async function showStatus() {
  const { workspace, facts, documents, version } = await get("status");
  const parts = [count(facts, "fact"), documents && count(documents, "document"), `version ${version}`];
  $("status").textContent = [workspace, ...parts].filter(Boolean).join(" · ");
  document.title = `${workspace} · kgagent`;
}

let fading;

export function notify(text, bad = false) {
  $("notice").replaceChildren(el("p", bad ? "bad" : "", text));
  clearTimeout(fading);
  fading = setTimeout(() => $("notice").replaceChildren(), 4000 + 60 * text.length);
}

export function acknowledge(receipt, what) {
  const done = [
    receipt.added && `${count(receipt.added, "fact")} added`,
    receipt.removed && `${count(receipt.removed, "fact")} removed`,
    receipt.labels && `${count(receipt.labels, "label")} kept`,
  ].filter(Boolean);
  const lines = [
    receipt.changed ? (what ?? `Version ${receipt.version}: ${done.join(", ") || "done"}.`) : "Nothing changed.",
    receipt.held_back.length && `Held back ${receipt.held_back.length} that conflict or were rejected.`,
    receipt.problems[0],
    receipt.advice,
  ];
  notify(lines.filter(Boolean).join(" "), receipt.problems.length > 0);
}

// A button that cannot be pressed again until its action has ended.
export function button(text, action, className = "") {
  const node = el("button", className, text);
  node.type = "button";
  node.onclick = async () => {
    node.disabled = true;
    try {
      await action();
    } finally {
      node.disabled = false;
    }
  };
  return node;
}
