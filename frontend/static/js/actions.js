// A `data-api="METHOD address"` form sends its fields to the API as JSON. Then it goes to
// `data-then`, filled from the reply, or refreshes the page. Errors stand beside their fields.
// A `secret` in the reply is shown once, in the element that `data-shows` names.

import { filled, refresh, toast } from "./navigation.js";
import { forgetUploads, uploadsOf } from "./uploads.js";

const WHO = "stepwell.who";

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!form.dataset.api) return;
  event.preventDefault();
  // A second key press must not decide on a sample that has not been shown yet.
  if (document.querySelector(".action[aria-busy]") || form.hasAttribute("aria-busy")) return;
  form.setAttribute("aria-busy", "true");
  showErrors(form, {});
  try {
    await send(form);
  } catch (error) {
    showErrors(form, { error: error.reply ?? "Stepwell's server cannot be reached." });
  } finally {
    form.removeAttribute("aria-busy");
  }
});

/** @param {HTMLFormElement} form */
async function send(form) {
  const [method, address] = form.dataset.api.split(" ");
  const body = { ...fieldsOf(form), ...(await uploadsOf(form)) };
  if (address.endsWith("/decisions")) body.who = localStorage.getItem(WHO) ?? "";
  const headers = { "Content-Type": "application/json" };
  const response = await fetch(address, { method, headers, body: JSON.stringify(body) });
  const reply = response.status === 204 ? {} : await response.json();
  if (!response.ok) return showErrors(form, reply);
  if (form.dataset.then) return location.assign(filled(form.dataset.then, reply));
  if (form.dataset.shows) document.getElementById(form.dataset.shows).textContent = reply.secret;
  if (form.dataset.says) toast(form.dataset.says);
  form.closest(".menu")?.removeAttribute("open");
  forgetUploads(form);
  form.reset();
  if (document.activeElement.matches("select, input, textarea")) document.activeElement.blur();
  await refresh();
}

/** The fields that are filled in and in view. A name such as `teacher.kind` is nested. */
function fieldsOf(form) {
  const body = {};
  const unticked = ":is([type=radio], [type=checkbox]):not(:checked)";
  for (const field of form.querySelectorAll(`[name]:not([type=file], ${unticked})`)) {
    const blank = field.value === "" && !("clears" in field.dataset);
    if (blank || field.closest("[data-kinds]")?.checkVisibility() === false) continue;
    const [first, second] = field.name.split(".");
    body[first] = second ? { ...body[first], [second]: field.value } : field.value;
  }
  return body;
}

/** @type {(form: HTMLFormElement, reply: {error?: string, fields?: Object<string, string>}) => void} */
function showErrors(form, { error = "", fields = {} }) {
  const places = [...form.querySelectorAll("[data-error-for]")];
  for (const place of places) {
    place.textContent = fields[place.dataset.errorFor] ?? "";
    if (place.textContent) place.closest("details")?.setAttribute("open", "");
  }
  const beside = places.filter((place) => place.textContent && place.checkVisibility()).length;
  if (!error || (beside && beside === Object.keys(fields).length)) return;
  const general = places.find((place) => place.dataset.errorFor === "*");
  if (general) general.textContent = error;
  else toast(error);
}

document.addEventListener("input", ({ target }) => {
  if ("who" in target.dataset) localStorage.setItem(WHO, target.value);
});

document.addEventListener("pagechange", () => {
  const field = document.querySelector("[data-who]");
  if (field && !field.value) field.value = localStorage.getItem(WHO) ?? "";
});

document.addEventListener("click", async ({ target }) => {
  if (!target.dataset.copy) return;
  const source = document.getElementById(target.dataset.copy);
  getSelection().selectAllChildren(source);
  // There is no clipboard over plain HTTP to another machine; the text is then left selected.
  await navigator.clipboard?.writeText(source.textContent).then(() => toast("Copied."), () => {});
});
