// Two people at once: what one of them sees goes stale, and no click of theirs does what they did not mean.
import assert from "node:assert/strict";
import { addColourSkill, api, CLOSELY, eventually, origin, provedEdit, visit } from "./visit.mjs";

const liveVersion = async (name) => (await api(`/api/v1/skills/${name}`)).version;
const stateOf = async (id) => (await api(`/api/v1/candidates/${id}`)).state;

async function force(name, instructions) {
  const { id } = await api(`/api/v1/skills/${name}/candidates`, { instructions });
  await api(`/api/v1/candidates/${id}/promote`, { override: "to set the scene" });
  return id;
}

async function pointAtApprove({ page, check, expectFault, see }) {
  for (const name of ["first", "second"]) {
    await api("/hooks/event", { name, state: "failed" });
    await eventually(async () => (await api("/api/v1/approvals")).some(({ summary }) => summary.includes(name)));
  }
  await page.goto(`${origin}/approvals`);
  const approve = page.getByRole("button", { name: "Approve" }).first();
  await approve.hover();
  const { x, y } = await approve.boundingBox();
  await api("/hooks/event", { name: "first", state: "complete" });
  await see("It keeps still until you move the pointer away");
  // Long enough for a button that had moved to take clicks again.
  await page.waitForTimeout(1500);
  await page.mouse.click(x + 5, y + 5);
  await see("already decided, withdrawn or expired");
  expectFault(/409/);
  assert.equal((await api("/api/v1/approvals")).length, 1);
  await page.getByRole("link", { name: "first failed" }).waitFor({ state: "detached" });
  await approve.click();
  await see("You approved rerun on second.");
  await check("approvals-answered");
}

async function rollBackTwice(one, other) {
  await api("/api/v1/skills", { name: "thrice", instructions: "One." });
  await force("thrice", "Two.");
  await force("thrice", "Three.");
  for (const { page } of [one, other]) await page.goto(`${origin}/skills/thrice`);
  for (const { press } of [other, one]) {
    await press("Roll back");
    await press("Roll back");
    if (press === other.press) await other.see("Version 2 is live again");
  }
  await one.see("thrice is now at version 2, not 3");
  one.expectFault(/409/);
  assert.equal(await liveVersion("thrice"), 2);
  await one.check("stale-dialog");
  await one.follow("See what has changed");

  await one.page.goto(`${origin}/skills/thrice?version=3`);
  await one.press("Restore version 3");
  await one.press("Restore version 3");
  await one.see("give a reason to restore it as unproven");
  one.expectFault(/409/);
  await one.page.getByRole("dialog").getByLabel("Reason").fill("It was right after all");
  await one.press("Restore version 3");
  await one.see("It is live again");
  assert.equal((await api("/api/v1/skills/thrice")).instructions, "Three.");
}

async function editTheOldVersion({ page, check, expectFault, see, press, follow }) {
  await api("/api/v1/skills", { name: "edited", instructions: "Be brief." });
  await page.goto(`${origin}/skills/edited/edit`);
  await page.getByLabel("Instructions").fill("Be brief and kind.");
  await force("edited", "Be brief. Answer in German.");
  // A refresh does not make it an edit of the new version.
  await page.reload();
  await see("you had not saved yet");
  await press("Save as a candidate");
  await see("edited is now at version 2, not 1");
  expectFault(/409/);
  await follow("See what has changed");
  await see("Answer in German.");
  assert.equal(await page.getByLabel("Instructions").inputValue(), "Be brief and kind.");
  await check("edit-overtaken");
  await press("Save as a candidate");
  await see("as a change to version 2");
}

async function rejectWhatWasRolledBack(one, other) {
  await addColourSkill("late");
  const id = await provedEdit("late", CLOSELY);
  for (const { page } of [one, other]) await page.goto(`${origin}/candidates/${id}`);
  await one.press("Reject");
  await other.press("Approve and promote");
  await other.see("It is live in place of version 1");
  await other.press("Roll back");
  await other.press("Roll back");
  await other.see("Version 1 is live again");
  await one.press("Reject");
  await one.see("is now rolled back, not validated");
  one.expectFault(/409/);
  assert.equal(await stateOf(id), "rolled_back");

  await other.press("Restore");
  await other.press("Restore");
  await other.see("It is live again");
  assert.equal((await api("/api/v1/skills/late")).standing, "proven");
}

async function openTheRunnerUp({ page, check, see, press }) {
  await addColourSkill("rivals");
  const [first, second] = [await provedEdit("rivals", CLOSELY), await provedEdit("rivals", `${CLOSELY} Be quick.`)];
  await api(`/api/v1/candidates/${first}/promote`, {});
  await page.goto(`${origin}/candidates/${second}`);
  await see("It was compared with version 1, and version 2 is live now");
  assert.equal(await page.locator(".verdict.good").or(page.getByRole("button", { name: "Approve and promote" })).count(), 0);
  await check("candidate-outdated");
  await press("Replay against version 2");
  await see(", version 2");
}

async function rejectAndReplay({ page, check, see, press }) {
  await addColourSkill("refused");
  const id = await provedEdit("refused", CLOSELY);
  await page.goto(`${origin}/candidates/${id}`);
  await press("Reject");
  await page.getByRole("dialog").getByLabel("Reason").fill("Legal has not seen it");
  await press("Reject");
  await see(/rejected it .*: Legal has not seen it/);
  const replay = await api(`/api/v1/candidates/${id}/replay`, {});
  await eventually(async () => (await api(`/api/v1/operations/${replay.id}`)).status === "succeeded");
  assert.equal(await stateOf(id), "rejected");
  await page.reload();
  await see("Legal has not seen it");
  await check("candidate-rejected");
  await press("Reopen");
  await press("Reopen");
  await see("Approve and promote");
}

async function correctOneCaseTwice(one, other) {
  const [{ input }] = (await api("/api/v1/skills/refused/cases")).items;
  for (const { page, follow } of [one, other]) {
    await page.goto(`${origin}/skills/refused/cases?q=${encodeURIComponent(input)}`);
    await follow(input);
  }
  for (const [{ page, press }, answer] of [[other, "yellow"], [one, "green"]]) {
    await page.getByLabel("Change it to").fill(answer);
    await press("Save");
    if (answer === "yellow") await other.see("The case is corrected");
  }
  await one.see('The answer of this case is now "yellow"');
  one.expectFault(/409/);
  await one.check("case");
  await other.press("Remove");
  await other.press("Remove");
  await other.see("119 cases");
}

await visit(async (one) => {
  await one.signIn();
  const other = await one.another();
  await other.signIn();
  for (const leg of [pointAtApprove, rollBackTwice, editTheOldVersion, rejectWhatWasRolledBack, openTheRunnerUp, rejectAndReplay, correctOneCaseTwice]) {
    await leg(one, other);
  }
});
