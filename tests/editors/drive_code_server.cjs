// Usage: node drive_code_server.cjs CHROMIUM URL SCREENSHOT (problem | missing)
// Opens policyc.toml in code-server, and prints what the extension shows.
const { chromium } = require("playwright-core");

const [executablePath, url, screenshot, scene] = process.argv.slice(2);

async function showProblem(page) {
  await page.locator(".squiggly-error").first().waitFor();
  await page.keyboard.press("Control+Shift+M");
  console.log("problem:", await page.locator(".markers-panel .marker-message-line").first().innerText());

  await page.locator(".view-line", { hasText: "alow" }).click({ position: { x: 10, y: 5 } });
  await page.keyboard.press("Control+End");
  await page.keyboard.type("uni");
  await page.keyboard.press("Control+Space");
  console.log("completion:", await page.locator(".suggest-widget .monaco-list-row", { hasText: "unix_" }).innerText());
}

async function showMissing(page) {
  console.log("notice:", await page.locator(".notification-list-item-message", { hasText: "policyc" }).innerText());
}

async function main() {
  const browser = await chromium.launch({
    executablePath,
    args: ["--disable-gpu", "--disable-quic", "--no-proxy-server", "--host-resolver-rules=MAP * ^NOTFOUND, EXCLUDE 127.0.0.1"],
  });
  const page = await browser.newPage({ viewport: { width: 1100, height: 650 } });
  page.setDefaultTimeout(90_000);
  try {
    await page.goto(url);
    await page.getByRole("treeitem", { name: "policyc.toml" }).click();
    await (scene === "missing" ? showMissing : showProblem)(page);
  } finally {
    await page.screenshot({ path: screenshot });
    await browser.close();
  }
}

main().catch((error) => {
  console.error(error);
  process.exitCode = 1;
});
