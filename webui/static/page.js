// Forms and links that change the page in place.
export function tell(text) {
  document.querySelector("#toast")?.remove();
  const toast = Object.assign(document.createElement("p"), { id: "toast", className: "notice bad", role: "alert", textContent: text });
  document.querySelector("main").append(toast);
  setTimeout(() => toast.remove(), 8000);
}

export const parsed = async (answer) => new DOMParser().parseFromString(await answer.text(), "text/html");
export const problemIn = (page) => page.querySelector("#problem")?.textContent ?? "That did not work.";
export const isTurnedAway = (answer) => answer.redirected && /^\/(clinician|engineer\/unlock|pair)$/.test(new URL(answer.url).pathname);

// The field of the page as it is now, which may have been drawn anew since.
export function sameField(field) {
  const key = (one) => [one.name, one.form.getAttribute("action").split("?")[0], one.form.dataset.about].join();
  return field.isConnected ? field : [...document.querySelectorAll("input[data-keys]")].find((one) => key(one) === key(field));
}

function show(page) {
  const main = page.querySelector("main");
  const loaded = [...document.querySelectorAll("main img")];
  for (const image of main.querySelectorAll("img")) {
    const place = loaded.findIndex((one) => one.isEqualNode(image));
    image.replaceWith(place < 0 ? image.cloneNode() : loaded.splice(place, 1)[0]);
  }
  const typing = document.activeElement.matches("main input[data-keys]") && document.activeElement;
  document.querySelector("main").replaceWith(main);
  if (typing && typing.value !== typing.defaultValue && !typing.dataset.sent) Object.assign(sameField(typing) ?? {}, { value: typing.value }).focus?.();
}

async function send(address, body) {
  try {
    const answer = await fetch(address, { method: body ? "POST" : "GET", body, headers: { "X-In-Place": "1" } });
    if (isTurnedAway(answer)) return location.assign(answer.url);
    const page = await parsed(answer);
    if (!answer.ok) return tell(problemIn(page));
    show(page);
    history.replaceState(null, "", location.pathname + new URL(answer.url).search);
  } catch {
    tell("The box does not answer, so that was not saved. Try again.");
  }
}

// Quick taps wait their turn, so that none is lost and none overtakes another.
let queue = Promise.resolve();
function inTurn(key, address, body) {
  key?.classList.add("busy");
  queue = queue.then(() => send(address, body)).then(() => key?.classList.remove("busy"));
}

document.addEventListener("submit", (event) => {
  const { target: form, submitter } = event;
  if (!("inPlace" in form.dataset)) return;
  event.preventDefault();
  for (const field of form.querySelectorAll("input[data-keys]")) field.dataset.sent = true;
  inTurn(submitter, form.getAttribute("action"), new URLSearchParams(new FormData(form, submitter)));
});

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[data-in-place]");
  const copy = event.target.closest("[data-copy]");
  if (link) {
    event.preventDefault();
    inTurn(link, link.getAttribute("href"));
  } else if (copy) {
    navigator.clipboard.writeText(document.querySelector(copy.dataset.copy).textContent).then(() => (copy.textContent = "Copied"));
  } else if (event.target.closest("[data-back]") && history.length > 1) {
    event.preventDefault();
    history.back();
  }
});

if (sessionStorage.toTell) tell(sessionStorage.toTell);
delete sessionStorage.toTell;
