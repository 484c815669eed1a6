// A badge reader is a keyboard that types a number, far faster than a person, and then Enter.
const BETWEEN_KEYS_MS = 100;
const SHORTEST = 6;
let typed = "";
let typedAt = 0;

document.addEventListener("keydown", (event) => {
  if (event.target.matches("input")) return;
  if (event.timeStamp - typedAt > BETWEEN_KEYS_MS) typed = "";
  typedAt = event.timeStamp;
  if (event.key.length === 1) typed += event.key;
  if (event.key !== "Enter" || typed.length < SHORTEST) return;
  event.preventDefault();
  const form = document.querySelector("#badge");
  form.elements.badge.value = typed;
  form.submit();
});
