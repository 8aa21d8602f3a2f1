// Keeps a page up to date by fetching it again, every `data-refresh` seconds. Only what the server changed is touched,
// so focus, scrolling and opened details stay as they are. Nothing is allowed to move from under the pointer.

import { freshPage } from "./api.js";
import { restore } from "./drafts.js";
import { notify } from "./notice.js";

const main = document.getElementById("main");
const REGIONS = ["main", "pages"];
/** For this long, a button that has moved takes no click, which would have been meant for what was there before. */
const SETTLE_MS = 500;
/** Each region as the server last sent it. */
const sent = new Map(REGIONS.map((id) => [id, document.getElementById(id)?.cloneNode(true)]));
/** @type {[number, number] | null} */
let pointer = null;
let isHeld = false;

/** @param {Node} node */
const idOf = (node) => (node instanceof Element ? node.getAttribute("id") : null);

/** Returns the node that is then shown. @param {ChildNode} shown @param {Node} old @param {Node} fresh @returns {Node} */
function patch(shown, old, fresh) {
  if (old.isEqualNode(fresh)) return shown;
  const areElements = shown instanceof Element && old instanceof Element && fresh instanceof Element;
  // A form is never patched, so that a focused button cannot come to approve something else.
  if (!areElements || old.tagName !== fresh.tagName || old.tagName === "FORM") {
    const copy = fresh.cloneNode(true);
    shown.replaceWith(copy);
    return copy;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (value === null) shown.removeAttribute(name);
    else if (value !== old.getAttribute(name)) shown.setAttribute(name, value);
  }
  patchChildren(shown, old, fresh);
  return shown;
}

/** A child with an id is matched by that, and any other by its order. @param {Element} shown @param {Node} old @param {Node} fresh */
function patchChildren(shown, old, fresh) {
  const unmatched = [...old.childNodes].map((child, n) => ({ old: child, shown: shown.childNodes[n] }));
  const children = [...fresh.childNodes].map((child) => {
    const place = unmatched.findIndex((other) => idOf(other.old) === idOf(child));
    const [match] = place < 0 ? [] : unmatched.splice(place, 1);
    return match ? patch(match.shown, match.old, child) : child.cloneNode(true);
  });
  unmatched.forEach((gone) => gone.shown.remove());
  children.forEach((child, n) => shown.childNodes[n] === child || shown.insertBefore(child, shown.childNodes[n] ?? null));
}

/** Makes each region go from one state to another. @param {typeof sent} from @param {typeof sent} to */
function show(from, to) {
  for (const id of REGIONS) {
    const [shown, old, fresh] = [document.getElementById(id), from.get(id), to.get(id)];
    if (shown && old && fresh) patch(shown, old, fresh);
  }
  restore();
}

/** By where things are, since a button that is settling takes no pointer events. */
function pointedAt() {
  if (!pointer) return undefined;
  const [x, y] = pointer;
  const isThere = (/** @type {DOMRect} */ box) => box.left <= x && x <= box.right && box.top <= y && y <= box.bottom;
  const controls = [...document.querySelectorAll("main :is(button, a, summary, select)")];
  return controls.find((control) => control.checkVisibility() && [...control.getClientRects()].some(isThere));
}

const isInUse = () => document.querySelector("dialog[open], [aria-busy], :is(input, textarea, select):focus");

/** @param {Element} button */
function placeOf(button) {
  const { x, y } = button.getBoundingClientRect();
  return `${x} ${y}`;
}

function hold() {
  if (!isHeld) notify("This page has changed. It keeps still until you move the pointer away.");
  isHeld = true;
}

/** @param {Document} page @param {boolean} mayMove */
function update(page, mayMove) {
  const fresh = new Map(REGIONS.map((id) => [id, page.getElementById(id) ?? undefined]));
  const places = new Map([...document.querySelectorAll("main button")].map((button) => [button, placeOf(button)]));
  const target = mayMove ? null : pointedAt();
  const address = target?.getAttribute("href");
  // Where things would land is known only by trying. Nothing is drawn before this function returns.
  show(sent, fresh);
  if (target && (pointedAt() !== target || target.getAttribute("href") !== address)) {
    show(fresh, sent);
    return hold();
  }
  isHeld = false;
  fresh.forEach((region, id) => sent.set(id, region));
  for (const [button, place] of places) {
    if (placeOf(button) !== place) button.animate({ pointerEvents: ["none", "none"] }, SETTLE_MS);
  }
}

/** `mayMove` is for a change that the person has just asked for. */
export async function refresh(mayMove = false) {
  const page = await freshPage();
  if (!page) return isInUse() ? undefined : location.reload();
  const onward = page.querySelector("a[data-follows]")?.getAttribute("href");
  if (onward) return pointedAt() ? hold() : location.replace(onward);
  if (!isInUse()) update(page, mayMove);
}

/** @param {PointerEvent} event */
function track(event) {
  pointer = event.pointerType === "touch" ? null : [event.clientX, event.clientY];
  if (!isHeld || pointedAt()) return;
  isHeld = false;
  refresh().catch(() => {});
}

export async function follow() {
  addEventListener("pointermove", track);
  // This is all that a pointer which has not moved since the page before sends.
  addEventListener("pointerover", track);
  document.documentElement.addEventListener("pointerleave", () => (pointer = null));
  for (;;) {
    const seconds = Number(main?.dataset.refresh);
    await new Promise((wake) => setTimeout(wake, 1000 * (seconds || 1)));
    if (document.hidden || !seconds) continue;
    await refresh().catch(() => notify("The server does not answer, so this page may be out of date.", true));
  }
}
