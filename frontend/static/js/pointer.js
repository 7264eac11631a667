// A click counts only for a button that the user had time to see there. So the second half of a
// double click does nothing, and neither does a click on what an update has just moved in.

const HOLD_MILLISECONDS = 500;
const BUTTON = "form:not([data-filters]) button:not([type=button])";
const timers = new WeakMap();
let [x, y] = [-1, -1];

const underPointer = (selector) => document.elementFromPoint(x, y)?.closest(selector);

/** Have the button or link under the pointer ignore clicks for a moment. */
export function holdPointer() {
  const control = underPointer(`${BUTTON}, a`);
  if (!control) return;
  control.ariaDisabled = "true";
  clearTimeout(timers.get(control));
  timers.set(control, setTimeout(() => (control.ariaDisabled = null), HOLD_MILLISECONDS));
}

/** @param {() => void} change  It may move buttons. */
export function guardPointer(change) {
  const before = underPointer(BUTTON);
  change();
  if (underPointer(BUTTON) && underPointer(BUTTON) !== before) holdPointer();
}

for (const kind of ["pointermove", "pointerdown"]) {
  addEventListener(kind, (event) => ([x, y] = [event.clientX, event.clientY]), { passive: true });
}

// A click's `detail` counts the clicks in a row, and is 0 for a key.
document.addEventListener("click", (event) => {
  const [held, button] = ["[aria-disabled=true]", BUTTON].map((each) => event.target.closest(each));
  if ((held && event.detail) || (button && event.detail > 1)) event.preventDefault();
});
