// Send the chosen pictures one at a time, so that no batch is too large.
import { isTurnedAway, parsed, problemIn, tell } from "./page.js";

async function upload(form, files, label) {
  const problems = [];
  for (const [place, file] of files.entries()) {
    const which = `Picture ${place + 1} of ${files.length}`;
    const body = new FormData();
    label.textContent = which;
    body.append("token", form.elements.token.value);
    body.append("pictures", file);
    const answer = await fetch(`${form.action}?case=${form.dataset.case}`, { method: "POST", body }).catch(() => null);
    if (!answer?.ok || isTurnedAway(answer)) return [`${which} and the rest were not added. ${answer ? problemIn(await parsed(answer)) : "The box does not answer."}`, ...problems];
    const added = await answer.json();
    form.dataset.case = added.case ?? "";
    problems.push(...added.problems.map((problem) => `${which}. ${problem}`));
  }
  return problems;
}

document.addEventListener("change", async ({ target }) => {
  if (target.type !== "file") return;
  const { form } = target;
  const files = [...target.files];
  const { room, maxBytes } = form.dataset;
  target.value = "";
  if (files.length > room) return tell(`That is ${files.length} pictures, and this case has room for ${room}.`);
  if (files.some((file) => file.size > maxBytes - 1000)) return tell(`A picture may have ${maxBytes / 1e6} MB at the most.`);
  target.closest("label").classList.add("busy");
  sessionStorage.toTell = (await upload(form, files, target.previousElementSibling)).join(" ");
  location.assign(form.dataset.case ? `/cases/${form.dataset.case}` : location.href);
});
