// Forms that change the page in place, following the box's button, and hiding names.
import "./badge.js";
import "./keyboard.js";
import "./timeline.js";

const ASK_EVERY_MS = 250;
const HIDE_NAMES_AFTER_MS = 60_000;

function tell(text) {
  document.querySelector("#toast")?.remove();
  const toast = Object.assign(document.createElement("p"), { id: "toast", className: "notice bad", role: "alert", textContent: text });
  document.querySelector("main").append(toast);
  setTimeout(() => toast.remove(), 8000);
}

// Keeps the tapped picture where it is on the screen, and keeps pictures that are already loaded.
function show(page, anchor) {
  const top = anchor?.getBoundingClientRect().top;
  const main = page.querySelector("main");
  const loaded = new Map([...document.querySelectorAll("article img")].map((image) => [image.getAttribute("src"), image]));
  for (const image of main.querySelectorAll("article img")) image.replaceWith(loaded.get(image.getAttribute("src")) ?? image.cloneNode());
  document.querySelector("main").replaceWith(main);
  const moved = anchor && main.querySelector(`article[data-time="${anchor.dataset.time}"]`);
  if (moved) scrollBy(0, moved.getBoundingClientRect().top - top);
}

async function send(action, body, time) {
  try {
    const answer = await fetch(action, { method: "POST", body, headers: { "X-In-Place": "1" } });
    if (answer.redirected && new URL(answer.url).pathname === "/clinician") return location.assign(answer.url);
    const page = new DOMParser().parseFromString(await answer.text(), "text/html");
    if (answer.ok) show(page, document.querySelector(`article[data-time="${time}"]`));
    else tell(page.querySelector("#problem")?.textContent ?? "That did not work.");
  } catch {
    tell("The box does not answer, so that was not saved. Try again.");
  }
}

// Quick taps wait their turn, so that none is lost and none overtakes another.
let queue = Promise.resolve();
document.addEventListener("submit", (event) => {
  const { target: form, submitter } = event;
  if (!("inPlace" in form.dataset)) return;
  event.preventDefault();
  const tapped = [form.getAttribute("action"), new URLSearchParams(new FormData(form, submitter)), form.closest("article")?.dataset.time];
  submitter?.classList.add("busy");
  queue = queue.then(() => send(...tapped)).then(() => submitter?.classList.remove("busy"));
});

document.addEventListener("change", ({ target }) => {
  if (target.type !== "file") return;
  target.closest("label").classList.add("busy");
  target.form.requestSubmit();
});

document.addEventListener("click", (event) => {
  const copy = event.target.closest("[data-copy]");
  if (copy) navigator.clipboard.writeText(document.querySelector(copy.dataset.copy).textContent).then(() => (copy.textContent = "Copied"));
  if (event.target.closest("[data-back]") && history.length > 1) {
    event.preventDefault();
    history.back();
  }
});

// A screen that is being typed on or signed is left alone until that is done.
const isOccupied = () => document.querySelector(".busy, #keyboard, [name=born], [name=version]");
const shownAs = document.querySelector("#live-status")?.dataset.recording;
let recording = shownAs === undefined ? undefined : Number(shownAs) || null;

async function follow() {
  const liveStatus = document.querySelector("#live-status");
  try {
    const now = await (await fetch(liveStatus ? "/now?live_status" : "/now", { signal: AbortSignal.timeout(900) })).json();
    if (now.locked && "signedIn" in document.body.dataset) return location.assign("/");
    if (liveStatus) liveStatus.innerHTML = now.live_status;
    if (recording === undefined) recording = now.recording;
    if (now.recording !== recording && !isOccupied()) return location.assign(now.recording ? "/" : `/cases/${recording}`);
  } catch {
    if (liveStatus) liveStatus.textContent = "The box does not answer."; // never leave an old grade showing
  }
  setTimeout(follow, ASK_EVERY_MS);
}
if (location.pathname !== "/pair") follow();

// A part of the page that waits for something, such as the archive, is fetched again until it is done.
async function watch() {
  const part = document.querySelector("[data-watch]");
  try {
    if (part && !document.querySelector(".busy, #keyboard")) {
      const answer = await fetch(location.href, { headers: { "X-Watching": "1" } });
      const fresh = new DOMParser().parseFromString(await answer.text(), "text/html").getElementById(part.id);
      if (fresh && !fresh.isEqualNode(part)) part.replaceWith(fresh);
    }
  } catch {
    // `follow` says when the box does not answer.
  }
  setTimeout(watch, part?.dataset.watch === "slowly" ? 3000 : 700);
}
setTimeout(watch, 700);

// Only a touch counts as someone being there, so a page that opens by itself stays veiled.
function veil() {
  const since = Date.now() - Number(sessionStorage.touched ?? 0);
  document.body.classList.toggle("veiled", since < 0 || since > HIDE_NAMES_AFTER_MS);
}
// The touch that brings the names back must not also choose or confirm one that nobody could read.
let wasVeiled = false;
document.addEventListener("click", (event) => {
  if (wasVeiled && event.target.closest("[name=booking], [name=confirmed]")) event.preventDefault();
});
for (const kind of ["pointerdown", "keydown"]) {
  document.addEventListener(kind, () => {
    wasVeiled = document.body.classList.contains("veiled");
    sessionStorage.touched = Date.now();
    veil();
  });
}
veil();
setInterval(veil, 1000);
