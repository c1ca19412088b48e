// Times review pages in Chromium: opening one, and each key that is typed into its filter.
//
//     node benchmarks/review_page.mjs BASELINE.html PAGE.html 'PAGE.html#view=rules' ...
//
// The figures are the CPU time of the page's thread, as medians, and as ratios to the first page.

import { pathToFileURL } from "node:url";
import { launch } from "../tests/report/browser/launch.mjs";

const RUNS = 5;
const TYPED = "test_au";

const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

async function measure(browser, address) {
  const [file, hash = ""] = address.split("#");
  const page = await browser.newPage();
  await page.setViewport({ width: 1300, height: 900 });
  const session = await page.createCDPSession();
  await session.send("Performance.enable", { timeDomain: "threadTicks" });
  const afterNextFrame = async () => {
    await page.evaluate(() => new Promise((done) => requestAnimationFrame(() => setTimeout(done))));
    const { metrics } = await session.send("Performance.getMetrics");
    return 1000 * metrics.find(({ name }) => name === "ThreadTime").value;
  };
  // Another local file starts the process that the page will run in.
  await page.goto(import.meta.url);
  const start = await afterNextFrame();
  await page.goto(`${pathToFileURL(file)}#${hash}`, { timeout: 0 });
  const opened = await afterNextFrame();
  await page.focus("#search");
  const keys = [...TYPED, ...Array(TYPED.length).fill("Backspace")];
  const focused = await afterNextFrame();
  let typed;
  for (const key of keys) {
    await page.keyboard.press(key);
    typed = await afterNextFrame();
  }
  await page.close();
  return { open: opened - start, key: (typed - focused) / keys.length };
}

const browser = await launch(process.env.BROWSER ?? "/usr/bin/chromium");
const samples = new Map(process.argv.slice(2).map((address) => [address, []]));
for (let run = 0; run < RUNS; run++) {
  for (const [address, own] of samples) own.push(await measure(browser, address));
}
await browser.close();

const [baseline] = samples.values();
console.log("| Page | Open, ms | Ratio | A key, ms | Ratio |\n|---|--:|--:|--:|--:|");
for (const [address, own] of samples) {
  const cells = ["open", "key"].flatMap((name) => {
    const [time, base] = [own, baseline].map((runs) => median(runs.map((each) => each[name])));
    return [time.toFixed(0), (time / base).toFixed(2)];
  });
  console.log(`| ${[address, ...cells].join(" | ")} |`);
}
