// Changes a page into a newer copy of itself, keeping what the user has typed, opened or zoomed.

/** Attributes that the user or a script sets, and the server knows nothing of. */
const NOT_THE_SERVERS = new Set(["open", "aria-busy", "aria-disabled", "readonly", "data-over"]);
/** The fields that the user has changed since their form was last sent. */
export const edited = new Set();
document.addEventListener("input", ({ target }) => edited.add(target));
const CONTROL = "input:not([type=hidden]), select, textarea";

/**
 * An element marked `data-own` belongs to a script: only its data and height follow the server.
 * @param {HTMLElement} old
 * @param {HTMLElement} fresh
 */
export function morph(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (fresh.hasAttribute("data-own")) {
    Object.assign(old.dataset, fresh.dataset);
    if (fresh.style.height) old.style.height = fresh.style.height;
    return;
  }
  const restore = old.matches(CONTROL) && !showsThePage(old) && valueKeeper(old);
  morphAttributes(old, fresh);
  // An action's error stays until the form is sent again.
  if (!fresh.matches("[data-api] [data-error-for]")) morphChildren(old, fresh);
  if (restore) restore();
}

/** A filter or a stored value says how things are, so it follows them until someone changes it. */
function showsThePage(control) {
  return control.form?.matches("[data-filters]") || ("ifEdited" in control.dataset && !edited.has(control));
}

/** A function that gives a control its present value back. Resetting its form takes the server's. */
function valueKeeper(control) {
  const { value, checked, selectedOptions: [option] = [] } = control;
  return () => {
    if (option && ![...control.options].some((each) => each.value === value)) {
      option.defaultSelected = false;
      control.append(option);
    }
    if (control.value !== value) control.value = value;
    if (control.checked !== checked) control.checked = checked;
  };
}

/** @type {(old: Element, fresh: Element) => void} */
function morphAttributes(old, fresh) {
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && !NOT_THE_SERVERS.has(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
}

/**
 * Text is simply replaced. Elements stay where they are if they can, because moving one would
 * cost it the focus.
 * @type {(old: Element, fresh: Element) => void}
 */
function morphChildren(old, fresh) {
  const matches = new Map();
  const kept = new Set();
  for (const key of [keyWithContent, keyOf]) {
    const waiting = Map.groupBy([...old.children].filter((each) => !kept.has(each)).reverse(), key);
    for (const child of fresh.children) {
      const match = !matches.has(child) && waiting.get(key(child))?.pop();
      if (!match) continue;
      matches.set(child, match);
      kept.add(match);
    }
  }
  for (const child of [...old.childNodes]) if (!kept.has(child)) child.remove();
  let next = old.firstChild;
  for (const child of [...fresh.childNodes]) {
    const element = matches.get(child);
    if (element && element === next) next = next.nextSibling;
    else old.insertBefore(element ?? child, next);
    if (element) morph(element, child);
  }
}

/**
 * Elements with different keys never turn into each other.
 * @type {(element: Element) => string}
 */
function keyOf(element) {
  const identity = element.getAttribute("id") ?? identityOf(element);
  return [element.tagName, element.hasAttribute("data-own"), identity].join();
}

/** What an element without an id stands for: a choice, a picture, a field or a request. */
function identityOf(element) {
  if (element.matches("option")) return element.value;
  if (element.matches("img")) return element.getAttribute("src");
  if (element.matches("[type=checkbox], [type=radio], [type=hidden]")) {
    return `${element.name}=${element.value}`;
  }
  if (element.matches("form[data-api]")) {
    return [element.dataset.api, ...[...element.querySelectorAll("[type=hidden]")].map(identityOf)];
  }
  return element.getAttribute("name");
}

/** A wrapper goes with the first field or action inside it, wherever that has moved. */
function keyWithContent(element) {
  const content = element.querySelector(`${CONTROL}, form[data-api]`);
  return [keyOf(element), content && keyOf(content)].join();
}
