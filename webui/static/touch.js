// A tap counts only if its key could be read: not the second of a double tap, nor one on hidden names.
const HIDE_NAMES_AFTER_MS = 60_000;
const DOUBLE_TAP_MS = 600;
const DOUBLE_TAP_PX = 45;

export function noteSomeoneIsThere() {
  sessionStorage.touched = Date.now();
  veil();
}

// Whatever a finger was on its way to is gone.
export function noteNewScreen() {
  sessionStorage.tapped = JSON.stringify({ at: Date.now() });
}

function veil() {
  const since = Date.now() - Number(sessionStorage.touched ?? 0);
  document.body.classList.toggle("veiled", since < 0 || since > HIDE_NAMES_AFTER_MS);
}

function isSecondTap({ screenX: x, screenY: y }) {
  const last = JSON.parse(sessionStorage.tapped ?? "{}");
  const since = Date.now() - last.at;
  return since >= 0 && since < DOUBLE_TAP_MS && Math.hypot(x - (last.x ?? x), y - (last.y ?? y)) < DOUBLE_TAP_PX;
}

let hidNames = false;
for (const kind of ["pointerdown", "keydown"]) {
  document.addEventListener(kind, () => {
    hidNames = Boolean(document.querySelector(".veiled .private"));
    noteSomeoneIsThere();
  });
}

function screenTap(event) {
  // A keyboard's clicks have no place, and a label passes its own on to its input.
  if (!event.detail || event.target.closest("[data-repeats]") || event.target.labels?.[0]?.dataset.tapped === String(event.timeStamp)) return;
  if (isSecondTap(event) || (hidNames && !event.target.closest("[data-bedside]"))) {
    event.preventDefault();
    event.stopImmediatePropagation();
    return;
  }
  event.target.closest("label")?.setAttribute("data-tapped", event.timeStamp);
  sessionStorage.tapped = JSON.stringify({ at: Date.now(), x: event.screenX, y: event.screenY });
}

addEventListener("click", screenTap, { capture: true });
veil();
setInterval(veil, 1000);
