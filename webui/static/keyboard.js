// The on-screen keyboard, in the site's own layout. Names are typed in capitals.
import Keyboard from "./simple-keyboard/index.js";
import { sameField } from "./page.js";

const DIGITS = ["1 2 3 4 5 {bksp}", "6 7 8 9 0 -", "{cancel} . {done}"];
const LATIN = ["Q W E R T Y U I O P", "A S D F G H J K L", "Z X C V B N M"];
const ACCENTED = ["Æ Ø Å Ä Ö Ü É È Ê Ë Á À Â", "Ã Ç Í Î Ï Ñ Ó Ô Õ Ú Ý Ð Þ", "Ą Ć Č Đ Ę Ě Ğ İ Ł Ń Ő Ř", "Ś Ş Š Ű Ź Ż Ž / + ( )"];
const NAMES = { "{bksp}": "⌫", "{space}": "Space", "{more}": "More letters", "{cancel}": "Cancel", "{done}": "Done" };

async function letterPages() {
  const { layout } = (await import(`./simple-keyboard/layouts/${document.body.dataset.keyboard}.js`)).default;
  const language = document.body.dataset.keyboard === "turkish" ? "tr" : "en";
  const lettersOf = (row) => row.split(" ").filter((key) => /^\p{L}$/u.test(key)).map((key) => (key === "ß" ? key : key.toLocaleUpperCase(language)));
  const own = layout.default.slice(0, 4).map((row) => lettersOf(row).join(" ")).filter(Boolean);
  const pages = own.join().includes("Q") ? [own, ACCENTED] : [own, LATIN, ACCENTED];
  return pages.map((rows) => ["1 2 3 4 5 6 7 8 9 0 {bksp}", ...rows, "{cancel} {more} - ' {space} , . {done}"]);
}

async function open(field) {
  const pages = field.dataset.keys === "digits" ? [DIGITS] : await letterPages();
  const label = field.closest("label").textContent.trim();
  const dialog = Object.assign(document.createElement("dialog"), { id: "keyboard", ariaLabel: label });
  const text = Object.assign(document.createElement("input"), { type: field.type, value: field.value, maxLength: field.maxLength, inputMode: "none", placeholder: label, ariaLabel: label });
  const keys = Object.assign(document.createElement("div"), { className: "simple-keyboard" });
  let page = 0;

  function done() {
    const current = sameField(field);
    dialog.close();
    current.value = text.value;
    if (current.form.matches(".submit-on-done")) current.form.requestSubmit();
  }

  function press(key) {
    if (key === "{done}") done();
    else if (key === "{cancel}") dialog.close();
    else if (key === "{more}") keyboard.setOptions({ layoutName: String((page = (page + 1) % pages.length)) });
    else if (key === "{bksp}") text.value = [...text.value].slice(0, -1).join("");
    else text.value += key === "{space}" ? " " : key;
  }

  dialog.append(text, keys);
  dialog.classList.toggle("private", Boolean(field.closest(".private")));
  document.body.append(dialog);
  const keyboard = new Keyboard(keys, { layout: { ...pages }, layoutName: "0", display: NAMES, useButtonTag: true, useMouseEvents: true, disableButtonHold: true, onKeyPress: press, onRender: markKeys });

  // Only the keys that close the keyboard must not be tapped twice.
  function markKeys() {
    for (const key of keys.querySelectorAll("button")) key.toggleAttribute("data-repeats", !/done|cancel/.test(key.dataset.skbtn));
  }

  dialog.onclose = () => (keyboard.destroy(), dialog.remove());
  text.onkeydown = (event) => event.key === "Enter" && (event.preventDefault(), done());
  dialog.showModal();
}

document.addEventListener("click", (event) => {
  if (event.target.matches("input[data-keys]") && !document.querySelector("#keyboard")) open(event.target);
});
for (const field of document.querySelectorAll("input[data-opens]")) open(field);
