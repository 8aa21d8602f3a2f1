// A browser at the server that the Rust test started. With SCREENSHOTS set to a folder, each check saves pictures.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import path from "node:path";
import axe from "axe-core";
import { chromium } from "playwright-core";

const { LINK, PATH, SCREENSHOTS, TOKEN } = process.env;
const OFFLINE = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"];
const VIEWS = [
  { name: "wide", width: 1360, height: 860, colorScheme: "light" },
  { name: "narrow", width: 390, height: 800, colorScheme: "dark" },
];

export const origin = new URL(LINK).origin;

function findChromium() {
  const names = ["chromium", "chromium-browser", "google-chrome"];
  const found = PATH.split(path.delimiter).flatMap((folder) => names.map((name) => path.join(folder, name))).find(existsSync);
  return process.env.CHROMIUM ?? found ?? assert.fail("put chromium on PATH, or name it in CHROMIUM");
}

/** Calls the server as an application would. */
export async function api(address, body) {
  const request = { method: body ? "POST" : "GET", body: JSON.stringify(body), headers: { authorization: `Bearer ${TOKEN}` } };
  const response = await fetch(origin + address, request);
  assert(response.ok, `${address}: ${await response.clone().text()}`);
  return response.json();
}

async function show(page, { width, height, colorScheme }) {
  await page.setViewportSize({ width, height });
  await page.emulateMedia({ colorScheme });
}

/** Runs a journey, which fails if the browser reports any fault other than those that it takes out of `faults`. */
export async function visit(journey) {
  const browser = await chromium.launch({ executablePath: findChromium(), args: OFFLINE });
  const [page, faults] = [await browser.newPage(), []];
  page.setDefaultTimeout(90_000);
  page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("request", (request) => request.url().startsWith(origin) || faults.push(`asked for ${request.url()}`));
  await show(page, VIEWS[0]);

  /** The page fits a desk and a phone, is accessible in both themes, and has turned no text into markup. */
  async function check(name) {
    await page.waitForLoadState();
    await page.evaluate(axe.source);
    for (const view of VIEWS.toReversed()) {
      await show(page, view);
      const found = await page.evaluate(async () => {
        const { violations } = await globalThis.axe.run({ iframes: false, preload: false, resultTypes: ["violations"] });
        const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
        return [
          ...serious.map(({ id, nodes }) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`),
          ...(document.documentElement.scrollWidth > innerWidth ? ["it is wider than the window"] : []),
          ...(document.querySelector("img[src=x]") ? ["text became markup"] : []),
        ];
      });
      faults.push(...found.map((fault) => `${name}, ${view.name}: ${fault}`));
      if (SCREENSHOTS) await page.screenshot({ path: path.join(SCREENSHOTS, `${name}-${view.name}.png`), fullPage: true, caret: "initial" });
    }
  }

  /** Takes out a fault that must have been reported. */
  function expectFault(pattern) {
    const others = faults.filter((fault) => !pattern.test(fault));
    assert.notEqual(others.length, faults.length, `nothing matched ${pattern}`);
    faults.splice(0, faults.length, ...others);
  }

  const see = (text) => page.getByText(text).filter({ visible: true }).first().waitFor();
  const press = (name) => page.getByRole("button", { name, exact: true }).last().click();
  async function follow(name) {
    const loaded = page.waitForEvent("load");
    await page.getByRole("link", { name }).first().click();
    await loaded;
  }
  try {
    await journey({ page, check, expectFault, see, press, follow });
    assert.deepEqual(faults, []);
  } catch (error) {
    console.error(page.url(), faults, await page.locator("body").innerText());
    throw error;
  } finally {
    await browser.close();
  }
}
