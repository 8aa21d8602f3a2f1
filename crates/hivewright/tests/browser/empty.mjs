// A new installation, entered by the link that the server printed.
import assert from "node:assert/strict";
import { origin, visit } from "./visit.mjs";

await visit(async ({ page, check, expectFault, see, press, follow }) => {
  await page.goto(process.env.LINK);
  for (const [link, advice] of [
    ["Pulse", "Each rating or correction becomes a case"],
    ["Approvals", "wait here for an answer"],
    ["Tasks", "hivewright run"],
    ["Rate", "Answers appear here"],
    ["Skills", "hivewright skill add"],
    ["Candidates", "hivewright demo"],
    ["Meta", "hivewright evolve"],
    ["Workflows", "hivewright watch"],
    ["Incidents", "One opens when"],
    ["Audit trail", "Who changed what"],
    ["Settings", "hivewright.toml"],
  ]) {
    await follow(link);
    await see(advice);
    await check(`empty-${link.toLowerCase().replace(" ", "-")}`);
  }

  await page.getByText("Spent today").hover();
  await see("since midnight UTC");

  await page.goto(`${origin}/tasks/none`);
  await see("There is no task");
  await check("error");
  expectFault(/404/);

  await press("Theme");
  await page.goto(origin);
  assert.equal(await page.evaluate(() => getComputedStyle(document.documentElement).colorScheme), "dark");

  await page.setViewportSize({ width: 390, height: 800 });
  await press("Menu");
  await press("Sign out");
  await see("No token?");
});
