// From sign-in through a task, feedback, a candidate and approval to a rollback.
import assert from "node:assert/strict";
import { api, FRUIT_ROWS, FRUITS, origin, visit } from "./visit.mjs";

const { MARKUP, TOKEN } = process.env;

const file = (name, text) => ({ name, mimeType: "text/plain", buffer: Buffer.from(text) });
const liveVersion = async () => (await api("/api/v1/skills/colour")).version;
const chat = (content, user) => api("/v1/chat/completions", { model: "skill/colour", user, messages: [{ role: "user", content }] });

async function signIn({ page, check, press }) {
  await page.goto(`${origin}/start`);
  await check("sign-in");
  await page.getByLabel("Token").fill(TOKEN);
  await press("Sign in");
  await page.waitForURL("**/start");
}

async function runTask({ page, check, expectFault, see, press, follow }) {
  await page.getByLabel("Goal").first().fill(`Report on last quarter's sales ${MARKUP}`);
  await page.getByLabel("Files").setInputFiles([file("report.csv", "north"), file("report.csv", "south")]);
  await press("Run full workflow");
  await see("Two files are named report.csv");
  await page.getByLabel("Files").setInputFiles(file(`${MARKUP}.md`, "North sold 120."));
  await page.getByLabel("Must have").fill("A total for each region\nA heading");
  await page.getByRole("radio", { name: /^build/ }).check();
  await page.getByText("Checks, minimums and review").click();
  await page.getByLabel("Wait for an approver").check();
  await check("start");
  await press("Run full workflow");
  await see("Follow this plan?");
  await check("task-waiting");
  await follow(/^Approvals/);
  await check("approvals");
  const [{ task }] = await api("/api/v1/approvals");
  await press("Approve");
  await see("Nothing is waiting");

  await page.goto(`${origin}/tasks/${task}`);
  await see(`Done. ${MARKUP}`);
  await see("The right answer, if this is not it");
  assert.equal(await page.locator(".node", { hasText: "done" }).count(), 3);
  assert.equal(await page.getByRole("heading", { level: 1 }).innerText(), `Report on last quarter's sales ${MARKUP}`);
  await follow("sales.csv");
  await page.getByRole("cell", { name: "North" }).waitFor();
  await check("task");
  const saved = page.waitForEvent("download");
  await page.getByRole("link", { name: "Download", exact: true }).click();
  assert.equal((await saved).suggestedFilename(), "sales.csv");

  await follow("report.html");
  assert.equal(await page.frameLocator("iframe").locator("body").innerText(), "Sales");
  expectFault(/Blocked script execution/);
  await page.goto(`${origin}/tasks/${task}`);
  assert.equal(await page.locator("#files + pre").innerText(), MARKUP);
  await press("Good");
  await see("Rated 100%");
}

async function cancelTask({ page, see, press }) {
  const { id } = await api("/api/v1/tasks", { goal: "Count for ever", skill: "build" });
  await page.goto(`${origin}/tasks/${id}`);
  await page.locator(".node", { hasText: "running" }).first().waitFor();
  await press("Cancel");
  await see("The task is cancelled");
  assert.equal((await api(`/api/v1/tasks/${id}`)).status, "cancelled");
}

async function addSkill({ page, check, see, press, follow }) {
  await follow("Skills");
  await press("New skill");
  await page.getByLabel("Name").first().fill("colour");
  await page.getByLabel("Instructions").fill("Name the colour.");
  await check("new-skill");
  await press("Add the skill");
  await see("No cases yet");
  await check("empty-cases");
  await page.getByLabel("A spreadsheet").setInputFiles(file("cases.csv", ["fruit,colour,shelf", ...FRUIT_ROWS.map((row) => `${row},low`)].join("\n")));
  await press("Preview");
  await see("It cannot be read yet");
  await Promise.all([page.waitForEvent("load"), page.getByLabel("fruit", { exact: true }).check()]);
  await Promise.all([page.waitForEvent("load"), page.getByLabel("Answer column").selectOption("colour")]);
  await see("cases.csv holds 120 cases");
  await check("import");
  await press("Import");
  await see("Imported 120");
  await check("cases");
}

async function rateByKeyboard({ page, check, see, follow }) {
  const [lime] = [await chat("one lime"), await chat("one banana"), await chat("one cherry")];
  await follow("Rate");
  await check("rate");
  for (const [key, next] of [["1", "one banana"], ["s", "one lime"]]) {
    await page.keyboard.press(key);
    await see(next);
    await page.waitForLoadState();
  }
  await page.keyboard.press("c");
  await page.keyboard.type("green");
  await page.keyboard.press("Control+Enter");
  await see("Nothing to rate");
  assert.equal((await api(`/api/v1/tasks/${lime.id}/feedback`))[0].expected, "green");
}

async function proveAnEdit({ page, check, see, press }) {
  await page.goto(`${origin}/skills/colour/edit`);
  await page.getByLabel("Instructions").fill(`Name the colour.\nLook closely. ${MARKUP}`);
  await check("edit");
  await press("Save as a candidate");
  await see("It has not been replayed");
  await check("candidate-new");
  await press("Replay on held-out cases");
  await see("The gain as evidence arrived");
  await see("The candidate is better");
  await press("Start a canary");
  await see("It now gets a slice");
  for (let n = 0; n < 12; n++) {
    const [fruit, colour] = FRUITS[n % 3];
    const { id, choices } = await chat(`${n} ripe ${fruit}`, `user ${n}`);
    await api(`/api/v1/tasks/${id}/feedback`, { score: Number(choices[0].message.content === colour) });
  }
  await see("Share of the traffic");
  await check("candidate-canary");
  await press("Approve and promote");
  await see("It is live");
  assert.equal(await liveVersion(), 2);
}

async function rollBack({ page, check, see, press }) {
  await page.goto(`${origin}/skills/colour`);
  await check("skill");
  await press("Roll back");
  await page.getByRole("dialog").getByLabel("Reason").fill("It is too slow");
  await press("Roll back");
  await see("Version 1 is live again");
  assert.equal(await liveVersion(), 1);
}

async function evolve({ check, see, press, follow }) {
  await press("Evolve");
  await see("Worm's reasoning");
  await check("candidate");
  await follow("Meta");
  await see("each variant under its parent");
  await check("meta");
}

async function lookAround({ page, check, see, press, follow }) {
  for (const name of ["Candidates", "Skills", "Pulse"]) {
    await follow(name);
    await check(name.toLowerCase());
  }
  await press("Pause evolution");
  await see("Resume evolution");

  await follow("Tasks");
  await check("tasks");
  await page.keyboard.press("/");
  await page.keyboard.type("QUARTER\n");
  await page.waitForURL(/q=QUARTER/);
  assert.equal(await page.locator("tbody tr").count(), 1);

  await follow("Audit trail");
  await see("It is too slow");
  await press("Verify the chain");
  await see("The chain is intact");
  await check("audit");

  await follow("Settings");
  await press("Test the connection of worker");
  await see("It answered in");
  await page.getByLabel("Name of the new token").fill("shop");
  await press("Make a token");
  await see(/hw_[0-9a-f]{64}/);
  await see("Revoke");
  await check("settings");
}

await visit(async (person) => {
  for (const leg of [signIn, runTask, cancelTask, addSkill, rateByKeyboard, proveAnEdit, rollBack, evolve, lookAround]) {
    await leg(person);
  }
});
