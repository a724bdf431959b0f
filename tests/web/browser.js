// One page in headless Chromium, and ways to use it as a person would. Everything waits for a
// condition. `faults` collects script errors, breaches of the policy and requests to elsewhere.
import assert from 'node:assert/strict';
import { createRequire } from 'node:module';

const { chromium } = createRequire(import.meta.url)('playwright-core');

export const { URL: url, SCRATCH: scratch, DATA: data, MARKUP: markup } = process.env;
export const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM,
  timeout: 120000,
});
export const page = await browser.newPage({ viewport: { width: 1280, height: 720 } });
page.setDefaultTimeout(Number(process.env.PATIENCE_MS ?? 120000));

export const faults = [];
page.on('pageerror', (error) => faults.push(error.stack));
page.on(
  'console',
  (line) => /Content.Security|Trusted/.test(line.text()) && faults.push(line.text()),
);
page.on(
  'request',
  (request) =>
    request
      .url()
      .replace(/^blob:/, '')
      .startsWith(url) || faults.push(request.url()),
);

export async function call(tool, args) {
  const response = await fetch(`${url}/tools/${tool}`, {
    method: 'POST',
    body: JSON.stringify(args),
  });
  const reply = await response.json();
  assert.ok(response.ok, `${tool}: ${reply.error?.message}`);
  return reply;
}

export const records = ({ columns, rows }) =>
  rows.map((row) => Object.fromEntries(columns.map((name, i) => [name, row[i]])));

export const see = (text) => page.getByText(text).locator('visible=true').first().waitFor();
export const params = () => Object.fromEntries(new URLSearchParams(page.url().split('?')[1]));
export const control = (label) => page.locator(`#options [data-key="${label}"] :is(input, select)`);
export const button = (name, within = page) => within.getByRole('button', { name, exact: true });
export const row = (text) => page.locator('tbody tr', { hasText: text }).first();
export const fact = (label) =>
  page.locator(`.facts div:has(dt:text-is("${label}")) dd`).first().textContent();
export const column = (title) => page.locator(`td[data-title="${title}"]`).allTextContents();

// Runs what changes the address, and returns once the page has noticed.
export async function moving(action) {
  await page.evaluate(() => {
    globalThis.hasMoved = false;
    globalThis.addEventListener('hashchange', () => (globalThis.hasMoved = true), { once: true });
  });
  await action();
  await page.waitForFunction(() => globalThis.hasMoved);
}

export const settled = () => page.locator('main[aria-busy=false]').waitFor({ state: 'attached' });

// Likewise, but returns once the new address is drawn, which must succeed.
export async function drawn(action) {
  await moving(action);
  await settled();
  assert.equal(await page.locator('#problem').textContent(), '', page.url());
}

// Takes a whole link, or what follows its "#/".
export const hashOf = (target) => `#/${target.replace(`${url}/#/`, '')}`;
export const jump = (target) =>
  page.evaluate((hash) => {
    globalThis.history.pushState(null, '', hash);
    globalThis.dispatchEvent(new globalThis.HashChangeEvent('hashchange'));
  }, hashOf(target));
export const visit = (target) => drawn(() => jump(target));
export const follow = (name, within = page) =>
  drawn(() => within.getByRole('link', { name, exact: true }).first().click());
export const press = (name) => drawn(() => button(name).click());

export const tooltip = () => page.locator('#tooltip').textContent();

// Points at every part of the chart with the arrow keys, row by row, until one has the text.
export async function keyTo(text) {
  const canvas = page.locator('canvas');
  await canvas.focus();
  const found = await canvas.evaluate((canvas, text) => {
    const { document, KeyboardEvent } = globalThis;
    const where = () => document.querySelector('.outline').style.cssText;
    function moves(key) {
      const before = where();
      canvas.dispatchEvent(new KeyboardEvent('keydown', { key }));
      return where() !== before;
    }
    moves('Escape');
    moves('ArrowDown');
    do {
      while (moves('ArrowLeft'));
      do if (document.getElementById('tooltip').textContent.includes(text)) return true;
      while (moves('ArrowRight'));
    } while (moves('ArrowDown'));
    return false;
  }, text);
  assert.ok(found, `nothing on the chart of ${page.url()} is ${text}`);
}

// Puts the pointer on the part of the chart that has the text.
export async function pointAt(text) {
  await keyTo(text);
  const { x, y, width, height } = await page.locator('.outline').boundingBox();
  await page.keyboard.press('Escape');
  await page.mouse.move(x + width / 2, y + height / 2);
  assert.ok((await tooltip()).includes(text), `the pointer is not on ${text}`);
}

export async function clickOn(text) {
  await pointAt(text);
  await drawn(async () => {
    await page.mouse.down();
    await page.mouse.up();
  });
}

// Keeps the next call of a tool from the server until `release` is called.
export async function holdBack(tool) {
  const held = {};
  const released = new Promise((resolve) => (held.release = resolve));
  let arrive;
  held.arrived = new Promise((resolve) => (arrive = resolve));
  async function hold(route) {
    arrive(route.request());
    await released;
    await route.continue().catch(() => {});
  }
  await page.route(`**/tools/${tool}`, hold, { times: 1 });
  return held;
}
