// Sends a form to the API as JSON. On the form, or on the button that is pressed:
//   data-api, data-method    where to, and how (POST)
//   data-says                what to say afterwards; `{name}` is that field of the reply, or else of the form
//   data-then                where to go afterwards; by default the page is loaded again
//   data-stays               say it in the form's <output> and stay
//   data-unless, data-else   a field of the reply that must be true, and what to say if it is not
//   data-changed             the page that shows what has changed, if the state that the form names has gone
// A field's name may have dots, and its `data-as` names one of the READERS. Empty fields are left out.

import { call, Refusal } from "./api.js";
import * as drafts from "./drafts.js";
import { refresh } from "./live.js";
import { notify, notifyOnNextPage } from "./notice.js";

/** @typedef {Record<string, any>} Json */

/** @param {File} file */
function withinLimit(file) {
  if (file.size > 32 << 20) throw new Error(`${file.name} is over the limit of 32 MiB.`);
  return file;
}

/** @param {string} line */
function namedNumber(line) {
  const [, name, number] = /^(.+?)\s*[=:]\s*(-?\d*\.?\d+)$/.exec(line) ?? [];
  if (!name) throw new Error(`Write “${line}” as a name and a number, such as: test coverage = 0.8`);
  return [name, Number(number)];
}

/** @type {Record<string, (field: HTMLInputElement) => any>} */
const READERS = {
  text: (field) => field.value,
  number: (field) => Number(field.value),
  flag: () => true,
  json: (field) => JSON.parse(field.value),
  lines: (field) => field.value.split("\n").map((line) => line.trim()).filter(Boolean),
  numbers: (field) => Object.fromEntries(READERS.lines(field).map(namedNumber)),
  body: (field) => field.files?.[0].name,
  async uploads(field) {
    const upload = async (/** @type {File} */ file) => [file.name, (await call("/api/v1/uploads", "POST", file)).digest];
    const files = [...(field.files ?? [])];
    const names = files.map((file) => file.name);
    const twice = names.find((name, at) => names.indexOf(name) !== at);
    if (twice) throw new Error(`Two files are named ${twice}. Rename one of them.`);
    return Object.fromEntries(await Promise.all(files.map(withinLimit).map(upload)));
  },
};

/** Another field's choice has hidden it. @param {HTMLElement} field */
const isTurnedOff = (field) => getComputedStyle(field.closest("label") ?? document.body).display === "none";

/** @param {HTMLFormElement} form @param {HTMLElement | null} pressed */
async function read(form, pressed) {
  /** @type {Json} */
  const values = {};
  const fields = form.querySelectorAll("input:not([type=radio], [type=checkbox]), input:checked, textarea, select");
  for (const field of /** @type {HTMLInputElement[]} */ ([...fields, pressed])) {
    if (!field?.name || !field.value.trim() || isTurnedOff(field)) continue;
    const path = field.name.split(".");
    const holder = path.slice(0, -1).reduce((outer, name) => (outer[name] ??= {}), values);
    holder[path[path.length - 1]] = await READERS[field.dataset.as ?? "text"](field);
  }
  return values;
}

/** @param {HTMLFormElement} form @param {DOMStringMap} settings @param {Json} values */
function send(form, { api = "", method = "POST" }, values) {
  const file = /** @type {HTMLInputElement | null} */ (form.querySelector("[data-as=body]"))?.files?.[0];
  return call(api, method, file ? withinLimit(file) : method === "POST" ? JSON.stringify(values) : undefined);
}

/** @param {string} pattern @param {Json} fields @param {(text: string) => string} [write] */
function fill(pattern, fields, write = String) {
  return pattern.replace(/\{(\w+)\}/g, (_, name) => write([fields[name] ?? ""].flat().join(" ")));
}

/** @param {HTMLFormElement} form @param {string} text @param {"good" | "bad" | "busy"} tone */
function say(form, text, tone) {
  const output = form.querySelector("output");
  if (output) Object.assign(output, { textContent: text, className: `note ${tone}` });
  else if (tone !== "busy") notify(text, tone === "bad");
}

/** @param {HTMLFormElement} form @param {unknown} error @param {Json} values */
async function refused(form, error, values) {
  const status = error instanceof Refusal ? error.status : 0;
  if (status === 401) {
    drafts.save(form, true);
    notifyOnNextPage("Your session had ended, so that was not sent. What you typed is kept; files must be chosen again.");
    return location.assign(`/sign-in?${new URLSearchParams({ next: location.pathname + location.search })}`);
  }
  // The styles reveal a field that the refusal asks for.
  form.dataset.refusal = error instanceof Error ? error.message : String(error);
  say(form, form.dataset.refusal, "bad");
  const output = form.querySelector("output");
  if (status !== 409) return;
  if (!output) return refresh(true).catch(() => {});
  if (!Object.keys(values).some((name) => name.startsWith("if_"))) return;
  const link = Object.assign(document.createElement("a"), { textContent: "See what has changed" });
  link.href = fill(form.dataset.changed ?? location.pathname + location.search, values, encodeURIComponent);
  output.append(" ", link);
}

/** @param {HTMLFormElement} form @param {HTMLElement | null} pressed */
export async function submit(form, pressed) {
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  const settings = { ...form.dataset, ...pressed?.dataset };
  const { says = "", then, stays, unless, else: otherwise = "" } = settings;
  /** @type {Json} */
  let values = {};
  try {
    // An earlier result must not be taken for this one's.
    if (stays !== undefined) say(form, "Waiting for an answer…", "busy");
    values = await read(form, pressed);
    const reply = { ...values, ...(await send(form, settings, values)) };
    if (unless && !reply[unless]) throw new Error(fill(otherwise, reply));
    drafts.discard(form);
    if (stays === undefined) {
      // The form stays busy until the page has gone, so that a second press does nothing.
      addEventListener("pageshow", () => (form.ariaBusy = null), { once: true });
      if (form.dataset.api === "/sign-out") sessionStorage.clear();
      notifyOnNextPage(fill(says, reply));
      return then ? location.assign(fill(then, reply, encodeURIComponent)) : location.reload();
    }
    form.reset();
    say(form, fill(says, reply), "good");
    if (document.activeElement instanceof HTMLInputElement) document.activeElement.blur();
    form.ariaBusy = null;
    await refresh(true).catch(() => {});
  } catch (error) {
    form.ariaBusy = null;
    await refused(form, error, values);
  }
}
