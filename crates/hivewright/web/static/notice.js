// A line in the corner that says what came of an action.

let timer = 0;

/** A failure stays for longer, since it has to be read. @param {string} text */
export function notify(text, isFailure = false) {
  const line = Object.assign(document.createElement("p"), { textContent: text, className: isFailure ? "bad" : "" });
  document.getElementById("notice")?.replaceChildren(line);
  clearTimeout(timer);
  timer = setTimeout(() => line.remove(), isFailure ? 20_000 : 5000);
}

/** @param {string} text */
export function notifyOnNextPage(text) {
  sessionStorage.setItem("notice", text);
}

const carried = sessionStorage.getItem("notice");
sessionStorage.removeItem("notice");
if (carried) notify(carried);
