// Opens a file in headless Chromium. Each line of input is the body of an async function of `page`,
// Playwright's object; each line of output has its result, and the faults seen meanwhile.
import { createRequire } from "node:module";
import { createInterface } from "node:readline";

// Playwright is installed with the page's other tools.
const require = createRequire(new URL("../../web/package.json", import.meta.url));
const { chromium } = require("playwright-core");
const AsyncFunction = (async () => {}).constructor;
const browser = await chromium.launch({ executablePath: process.argv[2] });
// Its zone is not UTC, so that a page which showed local times would be found out.
const page = await browser.newPage({ viewport: { width: 1280, height: 640 }, offline: true,
  hasTouch: true, timezoneId: "Asia/Kolkata" });
/** @type {string[]} */
const faults = [];

page.setDefaultTimeout(20_000);
page.on("console", (message) => faults.push(`console: ${message.text()}`));
page.on("pageerror", (error) => faults.push(`error: ${error.message}`));
page.on("request", (request) => {
  if (!request.isNavigationRequest()) faults.push(`request: ${request.url()}`);
});
for await (const line of createInterface({ input: process.stdin })) {
  const result = await AsyncFunction("page", line)(page).catch((error) => {
    faults.push(error.message);
  });
  console.log(JSON.stringify({ result: result ?? null, faults: faults.splice(0) }));
}
await browser.close();
