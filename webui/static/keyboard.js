// An on-screen keyboard with 20 mm keys. It turns pages, since a small panel fits only 21.
const KEY_PX = 113;
const DIGITS = "1234567890";
const ALPHABETS = [
  "ABCDEFGHIJKLMNOPQRSTUVWXYZ -'.," + DIGITS,
  "ÆØÅÄÖÜÉÈÊËÁÀÂÃÇÍÎÏÑÓÔÕÚÝÐÞĄĆČĐĘĚĞİŁŃŐŘŚŞŠŰŹŻŽ",
  "ΑΒΓΔΕΖΗΘΙΚΛΜΝΞΟΠΡΣΤΥΦΧΨΩ ",
  "АБВГДЕЁЖЗИЙКЛМНОПРСТУФХЦЧШЩЪЫЬЭЮЯІЇЄ ",
];

function pagesOf(letters, size) {
  return Array.from({ length: Math.ceil(letters.length / size) }, (_, page) => letters.slice(page * size, (page + 1) * size));
}

function open(field) {
  const across = Math.min(Math.floor((innerWidth - 6) / KEY_PX), 16);
  const rows = Math.min(Math.floor((innerHeight - 8) / KEY_PX) - 1, 3);
  const pages = (field.dataset.keys === "digits" ? [DIGITS + "-."] : ALPHABETS).flatMap((letters) => pagesOf(letters, across * rows));
  const label = field.closest("label").textContent.trim();
  const dialog = Object.assign(document.createElement("dialog"), { id: "keyboard", ariaLabel: label });
  const text = Object.assign(document.createElement("input"), { type: field.type, value: field.value, maxLength: field.maxLength, inputMode: "none", placeholder: label, ariaLabel: label });
  const key = (name, onclick, className = "", ariaLabel = null) => Object.assign(document.createElement("button"), { textContent: name, onclick, className, ariaLabel });

  function done() {
    field.value = text.value;
    dialog.close();
    if (field.form.matches(".submit-on-done")) field.form.requestSubmit();
  }

  function draw(page) {
    const next = (page + 1) % pages.length;
    const letters = [...pages[page]].map((letter) => key(letter === " " ? "␣" : letter, () => (text.value += letter), "letter", letter === " " ? "Space" : null));
    const turn = Object.assign(key(`${pages[next].trim().slice(0, 3)}…`, () => draw(next), "", "More keys"), { disabled: pages.length === 1 });
    const erase = key("⌫", () => (text.value = [...text.value].slice(0, -1).join("")), "letter", "Erase");
    const blanks = Array.from({ length: pages.length > 1 ? across * rows - letters.length : 0 }, () => Object.assign(document.createElement("span"), { style: "height: var(--key)" }));
    dialog.replaceChildren(text, erase, turn, key("Done", done, "go"), ...letters, ...blanks);
  }

  dialog.style.setProperty("--across", across);
  dialog.onclose = () => dialog.remove();
  text.onkeydown = (event) => event.key === "Enter" && (event.preventDefault(), done());
  draw(0);
  dialog.classList.toggle("private", Boolean(field.closest(".private")));
  document.body.append(dialog);
  dialog.showModal();
}

document.addEventListener("click", (event) => {
  if (event.target.matches("input[data-keys]")) open(event.target);
});
for (const field of document.querySelectorAll("input[data-opens]")) open(field);
