// From a pipeline's failure to its incident, and an approved action.
import { api, origin, visit } from "./visit.mjs";

const { LINK, MARKUP } = process.env;
const minutesAgo = (minutes) => new Date(Date.now() - 60_000 * minutes).toISOString();
const PIPELINE = { "shop/orders": [], "shop/customers": [], "shop/load": ["shop/orders", "shop/customers"], "shop/report": ["shop/load"] };

const events = Object.entries(PIPELINE).flatMap(([name, depends_on], position) =>
  [5, 4, 3, 2, 1, 0].map((hours) => {
    const start = 60 * hours + 50 - 12 * position;
    const run = { name, depends_on, run: 10 - hours, started_at: minutesAgo(start), at: minutesAgo(start - 9) };
    if (hours > 0 || position < 2) return { ...run, state: "complete", metrics: { rows: 9000 + 130 * ((hours * 7) % 5) } };
    if (position === 2) return { ...run, state: "failed", reason: `exit status 1 ${MARKUP}`, detail: "connecting\nconnection reset" };
    return { ...run, state: "waiting", started_at: null };
  }),
);
for (const event of events) await api("/hooks/event", event);

await visit(async ({ page, check, see, press, follow }) => {
  await page.goto(LINK);
  await follow("Workflows");
  await see("Actions under way");
  await check("workflows");
  await follow(/^shop\/load$/);
  await page.locator(".node", { hasText: "blocked" }).waitFor();
  await check("workflow");
  await follow("Incidents");
  await check("incidents");
  await follow(/^Approvals/);
  await follow("See the incident");
  await see("connection reset");
  await check("incident");
  await press("Approve");
  await see("succeeded");

  // The runbook may run once an hour.
  await api("/hooks/event", { name: "shop/mail", state: "failed", labels: { step: "Send", url: "https://ci.example/runs/7" } });
  await page.goto(`${origin}/incidents`);
  await follow('shop/mail failed at the step "Send"');
  await page.locator('a[href="https://ci.example/runs/7"]').waitFor();
  await press("Approve");
  await see(/it waits until .* because the hourly cap of rerun is 1/);
  await check("incident-held");
  await press("Cancel");
  await see("Nothing ran: rerun was withdrawn");
});
