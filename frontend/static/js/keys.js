// `data-key` lists the keys that press a button or link, or put the focus on a field.

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape" && event.target.matches("input, select")) return event.target.blur();
  const typing = event.target.matches("input, select, textarea");
  if (typing || event.metaKey || event.ctrlKey || event.altKey) return;
  const control = document.querySelector(`[data-key~="${CSS.escape(event.key.toLowerCase())}"]`);
  // A key that is held down steps through images, but makes one decision only.
  if (!control || (event.repeat && control.matches("button"))) return;
  event.preventDefault();
  if (control.matches("select")) control.focus();
  else control.click();
});

// Enter on a chosen class sends it, as it would in a text field.
document.addEventListener("keyup", ({ key, target }) => {
  if (key === "Enter" && target.matches("select[data-key]") && target.value) {
    target.form.requestSubmit();
  }
});
