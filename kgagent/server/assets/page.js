import * as api from "./api.js";
import * as chat from "./chat.js";
import { $, notify, showStatus } from "./client.js";
import * as files from "./files.js";
import * as history from "./history.js";
import * as review from "./review.js";

const views = { chat, files, review, history, api };

function route() {
  const [asked, argument] = location.hash.slice(1).split("/");
  const current = Object.hasOwn(views, asked) ? asked : "chat";
  for (const name in views) $(`${name}-view`).hidden = name !== current;
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${current}` ? "page" : null;
  $("notice").replaceChildren();
  showStatus();
  views[current].show(argument);
}

addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  notify(event.reason.message, true);
});
addEventListener("hashchange", route);
route();
