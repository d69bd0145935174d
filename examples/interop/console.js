// Uses the console in headless Chromium as a person would, and fails on anything amiss.
// Usage: ADMIN_TOKEN=... node console.js CHROMIUM LINK. It expects the gateway of console_test.go.
/* global document, getComputedStyle -- for what runs in the page */
import assert from "node:assert/strict";
import { chromium } from "playwright-core";

const [executablePath, link] = process.argv.slice(2);
const markup = "<img src=x onerror=alert(1)><b>bold</b>";

const browser = await chromium.launch({ executablePath });
const context = await browser.newContext({ permissions: ["clipboard-read", "clipboard-write"] });
const page = await context.newPage();
page.setDefaultTimeout(60_000);

/** @type {string[]} */
const faults = [];
page.on("pageerror", (error) => faults.push(error.message));
page.on("dialog", (dialog) => faults.push(`a script ran: ${dialog.message()}`));
page.on("console", (message) => /Content Security|Trusted/.test(message.text()) && faults.push(message.text()));
page.on("request", (request) => request.url().startsWith(new URL(link).origin) || faults.push(`it fetched ${request.url()}`));

/** @param {string} name */
const region = (name) => page.getByRole("region", { name, exact: true });
/** @param {string} name */
const press = (name) => page.getByRole("button", { name, exact: true }).click();

async function assertAllIsText() {
  assert.equal(await page.locator("main img, main b").count(), 0);
  assert.doesNotMatch(await page.content(), /the-upstream-key/);
}

// The link signs in, and the guard holds for the console too.
await page.goto(link);
await page.getByRole("main").getByText(`Finds a city. ${markup}`, { exact: true }).waitFor();
assert.equal(new URL(page.url()).hash, "");
await page.getByLabel("query_id").fill("9007199254740995");
await press("Call tool");
await region("Stages").getByText("No API key found in request").waitFor();

await page.getByLabel("Headers").fill("apikey: the-callers-key");
await press("Call tool");
await region("Stages").getByText("appid=REDACTED&id=9007199254740995").waitFor();
await region("Stages").getByText("Response filter").waitFor();
await region("Result").getByText(`"${markup}"`, { exact: true }).waitFor();
assert.doesNotMatch(await region("Result").innerText(), /population/);

// The playground works on the raw reply, which has what the route's filter took out.
await page.getByLabel("jq program").fill("{people: (.population + 1)");
await region("jq playground").getByRole("alert").waitFor();
await page.getByLabel("jq program").fill("{people: (.population + 1), name}");
await region("jq playground").getByText("9007199254740996").waitFor();
await assertAllIsText();

await press("Live");
await page.getByText("Waiting for calls").waitFor();
await press("Connect");
const url = await page.getByLabel("URL").inputValue();
await region("Cursor").getByRole("button").click();
const copied = JSON.parse(await page.evaluate(() => navigator.clipboard.readText()));
assert.deepEqual(copied, { mcpServers: { cities: { url, headers: { apikey: "YOUR_KEY" } } } });

// That URL works, and a call to it shows up live.
await press("Live");
await page.getByText("Waiting for calls").waitFor();
await fetch(url, {
  method: "POST",
  headers: { "content-type": "application/json", apikey: "the-callers-key" },
  body: JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params: { name: markup } }),
});
await page.getByRole("row").filter({ hasText: "ada" }).getByText(markup).waitFor();
await page.locator("path.first[d^=M]").nth(1).waitFor({ state: "attached" });
await assertAllIsText();

const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
const light = await background();
await press("Switch between light and dark");
assert.notEqual(await background(), light);

// The link still opens in this browser, and in no other.
await page.goto(link);
await page.getByRole("button", { name: "Call tool" }).waitFor();
const stranger = await browser.newPage();
await stranger.goto(link);
await stranger.getByText("this link works once").waitFor();
await stranger.getByLabel("Admin token").fill("a guess");
await stranger.getByRole("button").click();
await stranger.getByText("missing or wrong").waitFor();
await stranger.getByLabel("Admin token").fill(process.env.ADMIN_TOKEN ?? "");
await stranger.getByRole("button").click();
await stranger.getByRole("button", { name: "Call tool" }).waitFor();

await browser.close();
assert.deepEqual(faults, []);
