// Runs every test of the page, or those whose names match the first argument. page.sh starts the
// server and loads the instances. Any script error fails the test in which it happens.
import assert from 'node:assert/strict';
import { browser, faults, page, settled, url } from './browser.js';
import * as charts from './charts.js';
import * as custody from './custody.js';
import * as links from './links.js';
import * as state from './state.js';

const wanted = new RegExp(process.argv[2] ?? '');
for (const [name, test] of [links, state, charts, custody].flatMap(Object.entries)) {
  if (!wanted.test(name)) continue;
  try {
    await page.goto(`${url}/healthz`);
    await page.evaluate(() => globalThis.sessionStorage.clear());
    await page.setViewportSize({ width: 1280, height: 720 });
    await page.goto(url);
    await settled();
    await test();
    assert.deepEqual(faults, []);
  } catch (error) {
    const notices = await page.locator('#notices').allInnerTexts();
    console.error(
      `${name} fails at ${page.url()} ${notices}\n${error.stack}\n${faults.join('\n')}`,
    );
    process.exitCode = 1;
  }
  faults.length = 0;
  await page.unrouteAll({ behavior: 'ignoreErrors' });
}
await browser.close();
