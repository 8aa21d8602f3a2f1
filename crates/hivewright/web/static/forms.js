// Sends a form to the API as JSON. On the form:
//   data-api, data-method    where to, and how (POST)
//   data-says                what to say afterwards; `{name}` is that field of the reply
//   data-then                where to go afterwards; by default the page is loaded again
//   data-stays               say it in the form's <output> and stay
//   data-unless, data-else   a field of the reply that must be true, and what to say if it is not
// A field's name may have dots, and its `data-as` names one of the READERS. Empty fields are left out.

import { refresh } from "./live.js";
import { notify, notifyOnNextPage } from "./notice.js";

/** @typedef {Record<string, any>} Json */

/** @param {string} address @param {string} method @param {BodyInit} [body] @returns {Promise<Json>} */
async function call(address, method, body) {
  const token = document.querySelector("meta[name=csrf-token]")?.getAttribute("content") ?? "";
  const response = await fetch(address, { method, body, headers: { "X-CSRF-Token": token } }).catch(() => {
    throw new Error("The server does not answer. Check that it is running, then try again.");
  });
  if (response.status === 401) throw new Error("Your session has ended. Sign in again in another tab, then reload.");
  const reply = await response.json().catch(() => ({}));
  if (!response.ok) throw new Error(reply.detail ?? `The server answered ${response.status}. Try again.`);
  return reply;
}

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

/** @param {HTMLFormElement} form @param {HTMLElement | null} pressed */
async function read(form, pressed) {
  /** @type {Json} */
  const values = {};
  const fields = form.querySelectorAll("input:not([type=radio], [type=checkbox]), input:checked, textarea, select");
  for (const field of /** @type {HTMLInputElement[]} */ ([...fields, pressed])) {
    if (!field?.name || !field.value.trim()) continue;
    const path = field.name.split(".");
    const holder = path.slice(0, -1).reduce((outer, name) => (outer[name] ??= {}), values);
    holder[path[path.length - 1]] = await READERS[field.dataset.as ?? "text"](field);
  }
  return values;
}

/** @param {HTMLFormElement} form @param {Json} values */
function send(form, values) {
  const { api = "", method = "POST" } = form.dataset;
  const file = /** @type {HTMLInputElement | null} */ (form.querySelector("[data-as=body]"))?.files?.[0];
  if (file) return call(`${api}?${new URLSearchParams(values)}`, method, withinLimit(file));
  return call(api, method, method === "GET" ? undefined : JSON.stringify(values));
}

/** @param {string} pattern @param {Json} reply */
const fill = (pattern, reply) => pattern.replace(/\{(\w+)\}/g, (_, name) => reply[name] ?? "");

/** @param {HTMLFormElement} form @param {string} text @param {boolean} isFailure */
function say(form, text, isFailure) {
  const [output, sentence] = [form.querySelector("output"), text.charAt(0).toUpperCase() + text.slice(1)];
  if (output) Object.assign(output, { textContent: sentence, className: `note ${isFailure ? "bad" : "good"}` });
  else notify(sentence, isFailure);
}

/** @param {HTMLFormElement} form @param {HTMLElement | null} pressed */
export async function submit(form, pressed) {
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  const { says = "", then, stays, unless, else: otherwise = "" } = form.dataset;
  try {
    const reply = await send(form, await read(form, pressed));
    if (unless && !reply[unless]) throw new Error(fill(otherwise, reply));
    if (stays === undefined) {
      // The form stays busy until the page has gone, so that a second press does nothing.
      addEventListener("pageshow", () => (form.ariaBusy = null), { once: true });
      notifyOnNextPage(fill(says, reply));
      return then ? location.assign(fill(then, reply)) : location.reload();
    }
    say(form, fill(says, reply), false);
    if (document.activeElement instanceof HTMLInputElement) document.activeElement.blur();
  } catch (error) {
    say(form, error instanceof Error ? error.message : String(error), true);
  }
  form.ariaBusy = null;
  if (stays !== undefined) await refresh().catch(() => {});
}
