// A prompt and a spreadsheet become a promoted version, on a real model and with no terminal.
import assert from "node:assert/strict";
import { api, visit } from "./visit.mjs";

// The model cannot guess which shelf a thing belongs on. It has to be shown.
const SHELVES = { north: ["apples", "pears", "plums"], south: ["hammers", "nails", "screws"] };
const rows = Object.entries(SHELVES).flatMap(([shelf, things]) => things.flatMap((thing) => Array.from({ length: 20 }, (_, n) => `${n + 2} ${thing},${shelf}`)));

await visit(async ({ page, see, press, follow, signIn }) => {
  await signIn();
  await follow("Skills");
  await press("New skill");
  await page.getByLabel("Name").first().fill("shelve");
  await page.getByLabel("Instructions").fill("Say which shelf this goes on.");
  await press("Add the skill");
  await page.getByLabel("A spreadsheet").setInputFiles({ name: "stock.csv", mimeType: "text/csv", buffer: Buffer.from(["input,expected", ...rows].join("\n")) });
  await press("Preview");
  await press("Import");
  await see("Imported 120");
  await press("Evolve");
  await see(/: \d+ of up to \d+/);
  await page.waitForURL("**/candidates/*", { timeout: 1_200_000 });
  await see("The candidate is better");
  await see("local/135M");
  await press("Approve and promote");
  await see("It is live");
  assert.equal((await api("/api/v1/skills/shelve")).standing, "proven");
});
