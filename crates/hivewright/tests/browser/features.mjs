// A student, a judge, a shared skill, and what the Supervisor makes of a failure and of a skill that has got worse.
import assert from "node:assert/strict";
import { api, origin, visit } from "./visit.mjs";

const chat = (skill, content) => api("/v1/chat/completions", { model: `skill/${skill}`, messages: [{ role: "user", content }] });

async function distil({ page, check, see, press }) {
  await page.goto(`${origin}/skills/sort/runs`);
  await page.getByLabel("The share of its answers").fill("0.9");
  await press("Distil");
  await press("Approve and promote");
  await see("It is live");
  await check("candidate-student");
  for (const { input } of (await api("/api/v1/skills/sort/cases?limit=5")).items) await chat("sort", input);
  await page.goto(`${origin}/skills/sort`);
  await see("of the last 5 requests");
  await check("skill-student");
}

async function gradeByAJudge({ page, check, see, press, follow }) {
  await follow("Skills");
  await press("New skill");
  await page.getByLabel("Name").first().fill("reply");
  await page.getByLabel("Instructions").fill("Reply kindly.");
  await page.getByLabel("How answers are graded").selectOption("judge");
  await page.getByRole("textbox", { name: "Rubric" }).fill("It is kind.");
  await press("Add the skill");
  await see("No cases yet");
  await follow("Versions");
  await see("This rests on an unchecked judge");
  await check("skill-judge");
}

async function takeAnUpdate({ page, check, see, press }) {
  await page.goto(`${origin}/skills/shared`);
  await check("skill-shared");
  await press("Fetch an update");
  await see("The update is a candidate");
  await see("Sort it, and be brief.");
}

async function runARunbook({ page, check, see, press, follow }) {
  await api("/hooks/event", { name: "backup", state: "failed", reason: "disk full" });
  await page.goto(`${origin}/incidents`);
  await follow("backup failed");
  await see("from the facts of");
  await see(/^\[2\] backup failed: disk full/);
  await check("incident-diagnosed");
  await press("Run rerun");
  await press("Run rerun");
  await see("It is still open after rerun ran");
}

async function rollBackASlowVersion({ page, check, see, press, follow }) {
  await api("/api/v1/skills", { name: "quick", instructions: "Sort it." });
  const traffic = () => Promise.all(Array.from({ length: 24 }, (_, n) => chat("quick", `invoice ${n}`)));
  await traffic();
  const { id } = await api("/api/v1/skills/quick/candidates", { instructions: "Sort it slowly." });
  await api(`/api/v1/candidates/${id}/promote`, { override: "to see" });
  await traffic();
  await page.goto(`${origin}/incidents`);
  await follow("hivewright/quick has slower answers since version 2 replaced version 1");
  await check("incident-regressed");
  await press("Roll back");
  await press("Roll back");
  await see("It is over, so nothing needs doing");
  assert.equal((await api("/api/v1/skills/quick")).version, 1);
}

async function seeConnections({ page, check, see }) {
  await page.goto(`${origin}/settings`);
  await see("An MCP server, named in hivewright.toml");
  await see("its key is in OFFICE_KEY");
  assert.doesNotMatch(await page.content(), /hunter2/);
  await check("settings-connected");
}

await visit(async (person) => {
  await person.signIn();
  for (const leg of [distil, gradeByAJudge, takeAnUpdate, runARunbook, rollBackASlowVersion, seeConnections]) await leg(person);
});
