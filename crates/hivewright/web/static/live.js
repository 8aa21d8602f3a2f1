// Keeps a page up to date by fetching it again, every `data-refresh` seconds. Only what the server changed is touched,
// so focus, scrolling and opened details stay as they are.

import { notify } from "./notice.js";

const main = document.getElementById("main");
const REGIONS = ["main", "pages"];
/** Each region as the server last sent it. */
const sent = new Map(REGIONS.map((id) => [id, document.getElementById(id)?.cloneNode(true)]));

/** @param {ChildNode} shown @param {Node} old @param {Node} fresh */
function patch(shown, old, fresh) {
  if (old.isEqualNode(fresh)) return;
  const areElements = shown instanceof Element && old instanceof Element && fresh instanceof Element;
  // A form is never patched, so that a focused button cannot come to approve something else.
  if (!areElements || old.tagName !== fresh.tagName || old.id !== fresh.id || old.tagName === "FORM") {
    shown.replaceWith(fresh.cloneNode(true));
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (value === null) shown.removeAttribute(name);
    else if (value !== old.getAttribute(name)) shown.setAttribute(name, value);
  }
  const children = [...shown.childNodes];
  fresh.childNodes.forEach((child, n) => {
    if (n < children.length) patch(children[n], old.childNodes[n], child);
    else shown.append(child.cloneNode(true));
  });
  children.slice(fresh.childNodes.length).forEach((child) => child.remove());
}

const isInUse = () => document.querySelector("dialog[open], [aria-busy], :is(input, textarea, select):focus");

export async function refresh() {
  const response = await fetch(location.href);
  if (response.redirected) return location.reload();
  if (!response.ok) throw new Error(response.statusText);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const onward = page.querySelector("a[data-follows]")?.getAttribute("href");
  if (onward) return location.replace(onward);
  if (isInUse()) return;
  for (const [id, old] of sent) {
    const [shown, fresh] = [document.getElementById(id), page.getElementById(id)];
    if (shown && old && fresh) patch(shown, old, fresh);
    sent.set(id, fresh ?? undefined);
  }
}

export async function follow() {
  for (let seconds; (seconds = Number(main?.dataset.refresh)); ) {
    await new Promise((wake) => setTimeout(wake, 1000 * seconds));
    if (document.hidden) continue;
    await refresh().catch(() => notify("The server does not answer, so this page may be out of date.", true));
  }
}
