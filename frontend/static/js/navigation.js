// Shows another view of a page, or a newer one, without loading the page again.

import { morph } from "./morph.js";

const LIVE_MILLISECONDS = 1500;
const TOAST_MILLISECONDS = 6000;
const main = document.querySelector("main");
let latest = 0;
let pending = 0;
let shown = location.pathname + location.search;
let toastTimer;

export function announceChange() {
  document.dispatchEvent(new Event("pagechange"));
}

/** @param {string} message */
export function toast(message) {
  const box = document.getElementById("toast");
  Object.assign(box, { textContent: message, hidden: false });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (box.hidden = true), TOAST_MILLISECONDS);
}

/**
 * Fetch the page at the current address and show it, unless a later request has overtaken it.
 * @param {{resetForms?: boolean}} options  Whether fields take the server's values again.
 */
export async function refresh({ resetForms = false } = {}) {
  const ticket = ++latest;
  shown = location.pathname + location.search;
  pending++;
  try {
    const response = await fetch(shown);
    if (response.redirected) return location.assign(response.url);
    const html = await response.text();
    if (ticket !== latest) return;
    const page = new DOMParser().parseFromString(html, "text/html");
    document.title = page.title;
    morph(main, page.querySelector("main"));
    if (resetForms) {
      for (const form of main.querySelectorAll("form:not([data-api])")) form.reset();
    }
    announceChange();
  } catch {
    toast("Stepwell's server cannot be reached. This page may be out of date.");
  } finally {
    pending--;
  }
}

/** @type {(address: string | URL, inPlace?: boolean) => Promise<void>} */
export async function visit(address, inPlace = false) {
  const url = new URL(address, location.href);
  if (!inPlace && url.pathname !== location.pathname) return location.assign(url);
  history.pushState(null, "", url);
  await refresh({ resetForms: true });
}

/** Put `{0}`, `{1}` or `{name}` of an address from `values`. */
export function filled(address, values) {
  return address.replace(/\{(\w+)\}/g, (_, key) => encodeURIComponent(values[key]));
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("main a[href]");
  const plain = !(event.metaKey || event.ctrlKey || event.shiftKey || event.altKey);
  if (!link || !plain || link.hash) return;
  if (link.pathname === location.pathname || "inplace" in link.dataset) {
    event.preventDefault();
    visit(link.href, true);
  }
});

// A field of a `data-filters` form is a parameter of the address.
document.addEventListener("change", ({ target }) => {
  if (!target.form?.matches("[data-filters]") || !target.reportValidity()) return;
  const url = new URL(location.href);
  const resets = target.closest("[data-resets]")?.dataset.resets.split(" ") ?? [];
  if ("visits" in target.dataset) return void visit(target.value);
  for (const name of ["at", target.name, ...resets]) url.searchParams.delete(name);
  if (target.value && (target.type !== "checkbox" || target.checked)) {
    url.searchParams.set(target.name, target.value);
  }
  visit(url);
});

document.addEventListener("submit", (event) => {
  if (event.target.matches("[data-filters]")) event.preventDefault();
});

addEventListener("popstate", () => {
  if (shown !== location.pathname + location.search) refresh({ resetForms: true });
});

addEventListener("pageshow", ({ persisted }) => persisted && refresh());

setInterval(() => {
  const selecting = !getSelection().isCollapsed || main.matches(":active");
  if ("live" in main.dataset && !pending && !document.hidden && !selecting) refresh();
}, LIVE_MILLISECONDS);
