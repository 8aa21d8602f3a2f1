// Long lists page, count, filter and search, and errors are in a page's words.
import assert from "node:assert/strict";
import { api, eventually, origin, visit } from "./visit.mjs";

const chat = (content) => api("/v1/chat/completions", { model: "skill/colour", messages: [{ role: "user", content }] });
const rows = (page) => page.locator("#list tbody tr");

/** Follows "Next page" to the end, and returns how many different rows there were. */
async function countAll({ page, follow }) {
  const seen = new Set();
  for (;;) {
    for (const row of await rows(page).evaluateAll((all) => all.map((it) => it.querySelector("a")?.href ?? it.textContent))) seen.add(row);
    if (!(await page.getByRole("link", { name: "Next page" }).count())) return seen.size;
    await follow("Next page");
  }
}

async function search({ page }, words) {
  await page.getByRole("searchbox").fill(words);
  await Promise.all([page.waitForEvent("load"), page.keyboard.press("Enter")]);
  await eventually(async () => (await page.reload()) && !(await page.locator("#behind").count()));
}

async function filter({ page }, name, value) {
  await Promise.all([page.waitForEvent("load"), page.getByLabel(name, { exact: true }).selectOption(value)]);
}

async function incidentsAndWorkflows(person) {
  const { page, check, see } = person;
  await api("/hooks/event", Array.from({ length: 138 }, (_, n) => ({ name: `job-${n}`, state: n < 135 ? "failed" : "complete", reason: n === 7 ? "disk full" : "" })));
  await page.goto(`${origin}/incidents`);
  await filter(person, "Status", "open");
  await see("135 incidents");
  await check("incidents-full");
  assert.equal(await countAll(person), 135);
  assert.match(page.url(), /status=open/);
  await search(person, "DISK");
  assert.match(await rows(page).innerText(), /job-7 failed: disk full/);

  await page.goto(`${origin}/workflows`);
  await see("138 workflows");
  assert.equal(await countAll(person), 138);
  await filter(person, "Status", "healthy");
  await see("3 workflows");
  await search(person, "job 136");
  await see("1 workflow");

  await eventually(async () => (await api("/api/v1/audit?limit=200")).items.length > 110);
  await page.goto(`${origin}/audit`);
  assert((await countAll(person)) > 110);
  await filter(person, "Kind", "skill");
  await search(person, "build");
  await see("1 entry");
}

async function tasks(person) {
  const { page, check, see } = person;
  await api("/api/v1/skills", { name: "colour", instructions: "Name the colour." });
  await chat("我想申请退款");
  await chat("Hamburg warehouse audit");
  for (let n = 0; n < 456; n += 8) await Promise.all(Array.from({ length: 8 }, (_, more) => chat(`Which colour has fruit number ${n + more}?`)));
  await page.goto(`${origin}/tasks`);
  await see("458 tasks");
  await check("tasks-full");
  for (const [words, goal] of [["hamburg audit", "Hamburg warehouse audit"], ["退款", "我想申请退款"]]) {
    await search(person, words);
    assert((await rows(page).innerText()).startsWith(goal));
  }
  await search(person, "nowhere");
  await see("No task matches");
}

async function onAPhone({ page, follow }) {
  await page.setViewportSize({ width: 390, height: 800 });
  await page.goto(`${origin}/tasks`);
  assert((await page.locator("td.fill").first().boundingBox()).width > 300);
  await follow(/Which colour/);
  for (const figure of await page.locator(".stats b").all()) assert.equal(await figure.evaluate((it) => it.getClientRects().length), 1);
  await page.setViewportSize({ width: 1360, height: 860 });
}

async function errors({ page, check, expectFault, see, press }) {
  await page.goto(`${origin}/skills/colour/cases`);
  await page.getByLabel("A spreadsheet").setInputFiles({ name: "tickets.csv", mimeType: "text/csv", buffer: Buffer.from("Message,Sent,Team\nhello,today,sales\n") });
  await press("Preview");
  await see(/^tickets\.csv/);
  assert.doesNotMatch(await page.locator("main").innerText(), /--|hivewright /);
  await check("import-refused");

  for (const [address, words] of [["/nowhere", "There is no page at this address"], ["/candidates/none", 'There is no candidate "none".']]) {
    await page.goto(origin + address);
    await see(words);
    assert.doesNotMatch(await page.locator("main").innerText(), /hivewright /);
    expectFault(/404/);
  }
}

await visit(async (person) => {
  await person.signIn();
  for (const leg of [tasks, onAPhone, errors, incidentsAndWorkflows]) await leg(person);
});
