// A line in the corner that says what came of an action.

let timer = 0;

/** A failure stays for longer, since it has to be read. @param {string} text */
export function notify(text, isFailure = false) {
  const line = Object.assign(document.createElement("p"), { textContent: text, className: isFailure ? "bad" : "" });
  document.getElementById("notice")?.replaceChildren(line);
  clearTimeout(timer);
  timer = setTimeout(() => line.remove(), isFailure ? 20_000 : 8000);
}

/** @param {string} text */
export function notifyOnNextPage(text) {
  sessionStorage.setItem("notice", text);
}

// The sign-in page has nowhere to show it, and leaves it for the page after.
const carried = document.getElementById("notice") && sessionStorage.getItem("notice");
if (carried) {
  sessionStorage.removeItem("notice");
  notify(carried);
}
