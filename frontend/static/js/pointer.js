// A click counts only for a button that the user had time to see there. So the second half of a
// double click does nothing, and neither does a click on what an update has just moved in.

const HOLD_MILLISECONDS = 500;
const BUTTON = "form:not([data-filters]) button:not([type=button])";
const timers = new WeakMap();
let [x, y] = [-1, -1];

const underPointer = () => document.elementFromPoint(x, y)?.closest(BUTTON);

/** Have the button under the pointer ignore clicks for a moment. */
export function holdPointer() {
  const button = underPointer();
  if (!button) return;
  button.ariaDisabled = "true";
  clearTimeout(timers.get(button));
  timers.set(button, setTimeout(() => (button.ariaDisabled = null), HOLD_MILLISECONDS));
}

/** @param {() => void} change  It may move buttons. */
export function guardPointer(change) {
  const before = underPointer();
  change();
  if (underPointer() !== before) holdPointer();
}

for (const kind of ["pointermove", "pointerdown"]) {
  addEventListener(kind, (event) => ([x, y] = [event.clientX, event.clientY]), { passive: true });
}

// A click's `detail` counts the clicks in a row, and is 0 for a key.
document.addEventListener("click", (event) => {
  const button = event.target.closest(BUTTON);
  if (button && event.detail > (button.ariaDisabled ? 0 : 1)) event.preventDefault();
});
