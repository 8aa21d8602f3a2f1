const form = /** @type {HTMLFormElement} */ (document.getElementById("filter"));
const shown = /** @type {HTMLOutputElement} */ (document.getElementById("shown"));
const rows = [.../** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll("[data-status]"))].map((row) => ({
  row,
  text: [...row.querySelectorAll("p")].map((part) => part.textContent).join("\n").toLowerCase(),
}));

function filter() {
  const fields = new FormData(form);
  const status = fields.get("status");
  const words = String(fields.get("words")).toLowerCase().split(/\s+/);
  for (const { row, text } of rows) {
    row.hidden = (status !== "" && row.dataset.status !== status) || !words.every((word) => text.includes(word));
  }
  shown.value = `${rows.filter(({ row }) => !row.hidden).length} of ${rows.length} shown`;
}

form.addEventListener("input", filter);
form.addEventListener("submit", (event) => event.preventDefault());
filter();
