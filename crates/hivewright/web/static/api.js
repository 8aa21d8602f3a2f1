// Calls to the API, as the person who is signed in.

/** @typedef {Record<string, any>} Json */

/** A request that is sent again within this time is taken for the same one, whose reply was lost. */
const RETRY_MS = 600_000;
const token = document.querySelector("meta[name=csrf-token]");

export class Refusal extends Error {
  /** @param {string} message @param {number} status */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** This page as the server would send it now, or null if the session has ended. */
export async function freshPage() {
  const response = await fetch(location.href, { headers: { Accept: "text/html" } });
  if (response.redirected) return null;
  if (response.status >= 500) throw new Error(response.statusText);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  // A sign-in in another tab has a new one.
  const current = page.querySelector("meta[name=csrf-token]")?.getAttribute("content");
  if (current) token?.setAttribute("content", current);
  return page;
}

/** The same key for the same request, until that has been answered. @param {string} request */
function idempotencyKey(request) {
  const last = JSON.parse(sessionStorage.getItem("unanswered") ?? "{}");
  if (last.request === request && Date.now() - last.at < RETRY_MS) return String(last.key);
  const key = crypto.getRandomValues(new Uint32Array(4)).join("-");
  sessionStorage.setItem("unanswered", JSON.stringify({ request, key, at: Date.now() }));
  return key;
}

/** @param {string} address @param {string} method @param {string | File} [body] @returns {Promise<Json>} */
export async function call(address, method, body) {
  const once = typeof body === "string" ? idempotencyKey(`${address} ${body}`) : "";
  const send = () => fetch(address, { method, body, headers: { "X-CSRF-Token": token?.getAttribute("content") ?? "", "Idempotency-Key": once } });
  const response = await send()
    .then(async (first) => (first.status === 403 && (await freshPage()) ? send() : first))
    .catch(() => {
      throw new Error("The server did not answer. Try again: if this did go through, it will not be done twice.");
    });
  const reply = await response.json().catch(() => ({}));
  if (!response.ok) throw new Refusal(reply.detail ?? `The server answered ${response.status}. Try again.`, response.status);
  if (once) sessionStorage.removeItem("unanswered");
  return reply;
}
