// The study form keeps its state in the address, and the server previews it on every change.

import { refresh } from "./navigation.js";

const PAUSE_MILLISECONDS = 350;
let timer;

/** @param {HTMLFormElement} form */
function preview(form) {
  history.replaceState(null, "", `?${new URLSearchParams(new FormData(form))}`);
  refresh();
}

document.addEventListener("input", ({ target }) => {
  const form = target.form;
  if (target.selectedOptions?.[0]?.matches("[data-other]")) {
    const field = Object.assign(document.createElement("input"), { id: target.id, name: target.name });
    target.replaceWith(field);
    field.focus();
    field.value = target.value;
  }
  if (form?.getAttribute("id") !== "study-form") return;
  clearTimeout(timer);
  timer = setTimeout(preview, PAUSE_MILLISECONDS, form);
});

document.addEventListener("click", ({ target }) => {
  if (!target.matches("[data-add-value], [data-drop-value]")) return;
  const [row, form] = [target.closest(".value"), target.form];
  if ("dropValue" in target.dataset) {
    row.remove();
  } else {
    const rows = [...row.parentElement.querySelectorAll(".value")];
    const used = rows.map((each) => each.firstElementChild.value);
    const copy = row.cloneNode(true);
    const field = copy.firstElementChild;
    field.removeAttribute("id");
    field.value = [...(field.options ?? [])].find(({ value }) => !used.includes(value))?.value ?? "";
    rows.at(-1).after(copy);
  }
  preview(form);
});

document.addEventListener("submit", (event) => {
  if (event.target.getAttribute("id") !== "study-form") return;
  clearTimeout(timer);
  // So that Back returns to the form as it was sent.
  history.replaceState(null, "", `?${new URLSearchParams(new FormData(event.target))}`);
});

// Enter in a field must not launch hours of training.
document.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && event.target.matches("#study-form input")) event.preventDefault();
});

document.addEventListener("pagechange", () => {
  for (const field of document.querySelectorAll("#study-form details [aria-invalid]")) {
    field.closest("details").open = true;
  }
});

document.addEventListener("change", async ({ target }) => {
  if (!target.matches("[data-study-file]") || !target.files.length) return;
  const [file] = target.files;
  const address = `/api/studies/form?filename=${encodeURIComponent(file.name)}`;
  const reply = await (await fetch(address, { method: "POST", body: file })).json();
  target.value = "";
  if (reply.address) location.assign(reply.address);
  else document.getElementById("file-error").textContent = reply.error;
});
