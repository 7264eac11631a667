// Changes a page into a newer copy of itself, keeping what the user has typed, opened or zoomed.

/** Attributes that the user or a script sets, and the server knows nothing of. */
const NOT_THE_SERVERS = new Set(["open", "aria-busy", "data-over"]);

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
  } else {
    morphAttributes(old, fresh);
    // An action's error stays until the form is sent again.
    if (!fresh.matches("[data-api] [data-error-for]")) morphChildren(old, fresh);
  }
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
 * Text is simply replaced. Elements are matched by tag and id, and stay where they are if they
 * can, because moving one would cost it the focus.
 * @type {(old: Element, fresh: Element) => void}
 */
function morphChildren(old, fresh) {
  const waiting = Map.groupBy([...old.children].reverse(), keyOf);
  const pairs = [...fresh.childNodes].map((child) => [waiting.get(keyOf(child))?.pop(), child]);
  const kept = new Set(pairs.map(([element]) => element));
  for (const child of [...old.childNodes]) if (!kept.has(child)) child.remove();
  let next = old.firstChild;
  for (const [element, child] of pairs) {
    if (element && element === next) next = next.nextSibling;
    else old.insertBefore(element ?? child, next);
    if (element) morph(element, child);
  }
}

/** @type {(node: Node) => string} */
function keyOf(node) {
  if (!(node instanceof Element)) return "text";
  return [node.tagName, node.getAttribute("id"), node.hasAttribute("data-own")].join();
}
