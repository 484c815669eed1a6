// Follow the box: its button, its patient, its lock, and whatever a page is waiting for.
import "./badge.js";
import "./keyboard.js";
import "./timeline.js";
import "./upload.js";
import { isTurnedAway, parsed } from "./page.js";
import { noteNewScreen, noteSomeoneIsThere } from "./touch.js";

const ASK_EVERY_MS = 250;
const liveStatus = () => document.querySelector("#live-status");

// A screen that is being typed on or signed is left alone, and so is a tablet on any page but Ready.
const isOccupied = () => document.querySelector(".busy, #keyboard, [name=born], [name=answer], [name=version]") || ("tablet" in document.body.dataset && !liveStatus());
let recording = liveStatus() ? Number(liveStatus().dataset.recording) || null : undefined;

function goTo(address) {
  noteNewScreen();
  location.assign(address);
}

function addressFor(now) {
  if (now.locked && "signedIn" in document.body.dataset) return "/";
  if (isOccupied()) return null;
  if (now.recording !== recording) return now.recording ? "/" : `/cases/${recording}`;
  return now.showing && now.showing !== liveStatus().dataset.showing ? "/" : null;
}

async function follow() {
  try {
    const now = await (await fetch(liveStatus() ? "/now?live_status" : "/now", { signal: AbortSignal.timeout(900) })).json();
    if (now.live_status) liveStatus().innerHTML = now.live_status;
    if (recording === undefined) recording = now.recording;
    if (now.recording !== recording && liveStatus()) noteSomeoneIsThere(); // at the button
    if (addressFor(now)) return goTo(addressFor(now));
  } catch {
    if (liveStatus()) liveStatus().textContent = "The box does not answer."; // never leave an old grade showing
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
      if (isTurnedAway(answer)) return goTo(answer.url);
      const fresh = (await parsed(answer)).getElementById(part.id);
      if (fresh && !fresh.isEqualNode(part)) part.replaceWith(fresh);
    }
  } catch {
    // `follow` says when the box does not answer.
  }
  setTimeout(watch, part?.dataset.watch === "slowly" ? 3000 : 700);
}
setTimeout(watch, 700);
