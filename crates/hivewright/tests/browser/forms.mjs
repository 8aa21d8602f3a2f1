// What a person types and presses is neither lost nor done twice, and long work can be followed and stopped.
import assert from "node:assert/strict";
import { addColourSkill, api, CLOSELY, eventually, origin, provedEdit, visit } from "./visit.mjs";

const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg==";

const chat = (messages, more) => api("/v1/chat/completions", { model: "skill/colour", messages, ...more });
const said = (content) => [{ role: "user", content }];
const feedbackOn = async ({ id }) => (await api(`/api/v1/tasks/${id}/feedback`)).map(({ score, expected }) => [score, expected]);
const caseCount = async () => (await api("/api/v1/skills/colour/cases?limit=500")).items.length;

async function tryAnEdit({ page, check, see, press, follow }) {
  await page.goto(`${origin}/skills/colour/edit`);
  await page.getByLabel("Instructions").fill(CLOSELY);
  await press("Evaluate");
  await see("Got better");
  assert.match(await page.locator(".stats > div", { hasText: "Your edit" }).innerText(), /100%/);
  await check("trial");
  await follow("Go on editing");
  assert.equal(await page.getByLabel("Instructions").inputValue(), CLOSELY);
}

async function followRuns({ page, check, see, press, follow }) {
  await addColourSkill("hung", "Hang.");
  await addColourSkill("locked-out", "Use the wrong key.");
  for (const name of ["hung", "locked-out"]) await api(`/api/v1/skills/${name}/evolve`, {});
  await page.goto(`${origin}/skills/locked-out`);
  await see(/Evolution failed.*Incorrect API key/);
  await check("skill-failed-run");

  await page.goto(`${origin}/skills/colour`);
  await press("Evaluate");
  await follow("See each case");
  await check("evaluation");

  await page.goto(`${origin}/skills/hung/runs`);
  await see(/Looking for failures: 0 of up to \d+/);
  await follow("Evolution");
  await check("operation");
  await press("Cancel");
  await see("It was cancelled");
  await page.goto(`${origin}/skills/colour/runs`);
  await see("Trial of an edit");
  await check("runs");
}

async function nameASkillPlanner({ page, expectFault, see, press }) {
  await page.goto(`${origin}/skills`);
  await press("New skill");
  await page.getByLabel("Name").first().fill("planner");
  await page.getByLabel("Instructions").fill("Plan my week.");
  await press("Add the skill");
  await see("is that of a bundled skill");
  expectFault(/409/);
  await page.getByLabel("Name").first().fill("research");
  await page.getByLabel("Replace the bundled skill").check();
  await press("Add the skill");
  await see("No cases yet");
  assert.notEqual((await api("/api/v1/skills/planner")).instructions, "Plan my week.");
}

async function rate({ page, check, see, press }) {
  const [plum, lime, banana] = [await chat(said("one plum")), await chat(said("one lime")), await chat(said("one banana"))];
  const cases = await caseCount();
  await page.goto(`${origin}/rate?skill=colour`);
  await page.getByLabel("The right answer").fill("yellow");
  await press("Poor");
  await see("one lime");
  assert.deepEqual(await feedbackOn(banana), [[0, "yellow"]]);

  await press("Poor");
  await see("Say what would have been right");
  await check("rate-staying");
  await page.keyboard.press("c");
  await page.keyboard.type("green");
  await page.keyboard.press("Control+Enter");
  await see("one plum");
  assert.deepEqual([await feedbackOn(lime), await feedbackOn(plum), await caseCount()], [[[0, "green"]], [], cases + 2]);
  await press("Undo");
  await see("Your feedback is taken back");
  await see("one lime");
  assert.deepEqual([await feedbackOn(lime), await caseCount()], [[], cases + 1]);
}

async function seeWhatTheModelSaw({ page, check, see }) {
  const image = { type: "image_url", image_url: { url: `data:image/png;base64,${PIXEL}` } };
  const turns = [...said("I bought fruit"), { role: "assistant", content: "Which fruit?" }, ...said([{ type: "text", text: "This one" }, image])];
  await chat(turns);
  await page.goto(`${origin}/rate`);
  await see("Which fruit?");
  await eventually(() => page.locator(".turns img").evaluate((drawn) => drawn.naturalWidth === 1));
  await check("rate-conversation");

  const { digest } = await api("/api/v1/uploads", "Stock is low.");
  const { id } = await api("/api/v1/tasks", { goal: "Sum it up", skill: "colour", context: "For the board", inputs: { "stock.txt": digest } });
  await eventually(async () => (await api(`/api/v1/tasks/${id}`)).status === "succeeded");
  await page.reload();
  await see("For the board");
  await see("stock.txt");
}

async function correctAsASubmitter(admin) {
  const { token } = await api("/api/v1/tokens", { name: "shop", role: "submitter" });
  const { page, see, press, signIn } = await admin.another();
  await signIn(token);
  const { id } = await chat(said("a quince"));
  await page.goto(`${origin}/tasks/${id}`);
  await page.getByLabel("The right answer").fill("yellow");
  await press("Send the text alone");
  await see("Private: its author's role is not trusted");
  await admin.page.goto(`${origin}/skills/colour/cases`);
  await admin.page.getByRole("row", { name: "a quince" }).getByText("private").waitFor();
}

async function actOnce({ page, expectFault, see, press }) {
  await page.goto(`${origin}/settings`);
  await page.getByLabel("Name of the new token").fill("twice");
  await page.getByRole("button", { name: "Make a token" }).dblclick({ delay: 150 });
  await page.getByRole("listitem").filter({ hasText: "twice" }).waitFor();
  await see(/hw_[0-9a-f]{64}/);

  await page.goto(`${origin}/start?skill=colour`);
  await page.getByLabel("Goal").first().fill("Only once");
  await page.route("**/api/v1/tasks", (route) => route.fetch().then(() => route.abort()), { times: 1 });
  await press("Run full workflow");
  await see("The server did not answer");
  expectFault(/ERR_FAILED/);
  await press("Run full workflow");
  await page.waitForURL("**/tasks/*");
  assert.equal((await api("/api/v1/tasks?limit=20")).items.filter(({ goal }) => goal === "Only once").length, 1);
}

async function testAHungModel({ page, see, press }) {
  await page.goto(`${origin}/settings`);
  await press("Test the connection of worker");
  await see("It answered in");
  await page.route("**/models/worker/test", () => {});
  await press("Test the connection of worker");
  await see("Waiting for an answer");
  assert.equal(await page.getByText("It answered in").count(), 0);
}

async function outliveTheSession({ page, expectFault, see, press }) {
  await page.goto(`${origin}/start?skill=colour`);
  await page.getByLabel("Goal").first().fill("A long brief");
  await page.context().clearCookies();
  await press("Run full workflow");
  await page.getByLabel("Token").fill(process.env.TOKEN);
  expectFault(/401/);
  await press("Sign in");
  await see("What you typed is kept");
  assert.equal(await page.getByLabel("Goal").first().inputValue(), "A long brief");
  await press("Run full workflow");
  await page.waitForURL("**/tasks/*");
}

async function listACanarysTasks({ page }) {
  await addColourSkill("tried");
  await api(`/api/v1/candidates/${await provedEdit("tried", CLOSELY)}/canary`, {});
  for (let n = 0; n < 20; n++) await chat(said(`lime ${n}`), { model: "skill/tried", user: `user ${n}` });
  const onCandidate = (await api("/api/v1/tasks?skill=tried")).items.filter(({ canary }) => canary?.arm === "candidate").length;
  await page.goto(`${origin}/tasks?skill=tried`);
  assert(onCandidate > 0);
  assert.equal(await page.getByRole("cell", { name: "tried canary" }).count(), onCandidate);
}

async function answerARiskyCall({ page, check, see, press }) {
  await api("/api/v1/tasks", { goal: "Write the report", skill: "build" });
  await page.goto(`${origin}/approvals`);
  await see("Make this call?");
  const card = await page.locator(".card").first().innerText();
  for (const part of [/Write the report/, /submitted by \w/, /write_file/]) assert.match(card, part);
  await check("approvals-risky-call");
  await press("Approve");
  await see("You approved the call to write_file for “Write the report”");
  await page.goto(`${origin}/audit?q=approval.approved`);
  await see(/for task_.*a risky call to write_file in a task of build, submitted by \w/);
}

await addColourSkill("colour");
await visit(async (person) => {
  await person.signIn();
  const legs = [tryAnEdit, followRuns, nameASkillPlanner, rate, seeWhatTheModelSaw, correctAsASubmitter, actOnce, testAHungModel];
  for (const leg of [...legs, outliveTheSession, listACanarysTasks, answerARiskyCall]) await leg(person);
});
