// Keeps what has been typed into a form, in this tab, until it is sent. So it survives a refresh or a new sign-in.

/** @typedef {{ fields: Record<string, string | boolean>, reopens: boolean }} Draft */

const PREFIX = "draft ";

/** @param {HTMLFormElement} form */
const nameOf = (form) => `${PREFIX}${location.pathname} ${form.dataset.api}`;

/** @param {HTMLFormElement} form @returns {HTMLInputElement[]} */
const fieldsOf = (form) => /** @type {HTMLInputElement[]} */ ([...form.querySelectorAll("input[name]:not([type=file]), textarea, select")]);

/** @param {HTMLInputElement} field */
const isTick = (field) => field.type === "radio" || field.type === "checkbox";

/** @param {HTMLInputElement} field */
const keyOf = (field) => (isTick(field) ? `${field.name}=${field.value}` : field.name);

/** An edit stays an edit of the state that it was begun on, until its page shows what has changed since.
 * @param {HTMLFormElement} form @param {HTMLInputElement} field */
const isKept = (form, field) => field.type !== "hidden" || ("changed" in form.dataset && !("rebased" in form.dataset));

/** @param {HTMLFormElement} form */
export function save(form, reopens = false) {
  const entries = fieldsOf(form).map((field) => [keyOf(field), isTick(field) ? field.checked : field.value]);
  try {
    sessionStorage.setItem(nameOf(form), JSON.stringify({ fields: Object.fromEntries(entries), reopens }));
  } catch {
    // The storage is full. The text is still in its form.
  }
}

/** @param {HTMLFormElement} form */
export function discard(form) {
  sessionStorage.removeItem(nameOf(form));
}

/** @param {HTMLFormElement} form @param {Draft} draft */
function fill(form, { fields, reopens }) {
  for (const field of fieldsOf(form).filter((field) => keyOf(field) in fields && isKept(form, field))) {
    const kept = fields[keyOf(field)];
    if (typeof kept === "boolean") field.checked = kept;
    else field.value = kept;
    if (kept && field.type !== "hidden") field.closest("details")?.setAttribute("open", "");
  }
  form.classList.add("restored");
  if (reopens) form.closest("dialog")?.showModal();
  save(form);
}

/** Fills each form that has a draft and has not been filled yet. */
export function restore() {
  for (const form of document.querySelectorAll("form[data-api]:not(.restored, .typed)")) {
    const draft = form instanceof HTMLFormElement && sessionStorage.getItem(nameOf(form));
    if (draft) fill(/** @type {HTMLFormElement} */ (form), JSON.parse(draft));
  }
}
