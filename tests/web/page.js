// Drives the page as a person would. page.sh starts the server and loads the instances.
import assert from 'node:assert/strict';
import { createRequire } from 'node:module';

const { chromium } = createRequire(import.meta.url)('playwright-core');
const [url, tag] = process.argv.slice(2);

const browser = await chromium.launch({ executablePath: process.env.CHROMIUM, timeout: 120000 });
const page = await browser.newPage({ viewport: { width: 1280, height: 720 } });
page.setDefaultTimeout(60000);
const faults = [];
page.on('pageerror', (error) => faults.push(error.message));
page.on(
  'console',
  (line) => /Content.Security|Trusted/.test(line.text()) && faults.push(line.text()),
);
page.on('request', (request) => request.url().startsWith(url) || faults.push(request.url()));

const call = async (tool, args) =>
  (await fetch(`${url}/tools/${tool}`, { method: 'POST', body: JSON.stringify(args) })).json();
const see = (text) => page.getByText(text).first().waitFor();

// Follows a link, and returns once the old view has gone.
async function tab(name) {
  const old = await page.locator('main > div').elementHandle();
  await page.getByRole('link', { name, exact: true }).click();
  await old.waitForElementState('hidden');
}

const firstCell = (text) =>
  page.locator('tr:nth-child(2) td:first-child', { hasText: text }).first().waitFor();

async function picture(name) {
  assert.equal(
    await page.locator('#problem').isVisible(),
    false,
    await page.locator('#problem').textContent(),
  );
  if (process.env.SCREENSHOTS)
    await page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}.png` });
}

// Moves over the canvas until the tooltip shows the text, and leaves the pointer there.
async function pointAt(text, y) {
  const box = await page.locator('canvas').boundingBox();
  for (let x = 2; x < box.width; x += 6) {
    await page.mouse.move(box.x + x, box.y + y);
    if ((await page.locator('#tooltip').textContent()).includes(text)) return;
  }
  assert.fail(`nothing on the canvas is ${text}`);
}

async function click() {
  await page.mouse.down();
  await page.mouse.up();
}

async function testViews() {
  await page.goto(url);
  await see('never while recording');
  await see('game-0.14.0.tracy');
  await see('Recent captures');
  await picture('home');

  await tab('game');
  await see('3780 bytes');
  await picture('overview');
  await page.locator('.finding', { hasText: 'leak' }).getByRole('link').click();
  await see('churn_memory');
  await picture('memory');

  await tab('Locks');
  await firstCell('job queue');
  await tab('Messages');
  await page.getByRole('textbox').fill('perf_event');
  await page.keyboard.press('Enter');
  await page.waitForURL(/text=perf_event/);
  await see('perf_event_paranoid');
  assert.equal(await page.locator('tr').count(), 2);

  await tab('Frames');
  await see('Frame 38 took');
  await picture('frames');
  await pointAt('Frame 22:', 100);
  await click();
  await see('Frame 22 took');

  await tab('Show on the timeline');
  await see('Statistics of this range');
  await picture('timeline');
  const zoomed = page.waitForRequest('**/tools/timeline');
  await page.getByRole('button', { name: 'Zoom in' }).click();
  const { from_ns, to_ns } = (await zoomed).postDataJSON();
  assert.ok(Math.abs(to_ns - from_ns - 0.4 * 1321157) < 3);
  await page.waitForURL(new RegExp(`from_ns=${from_ns}&to_ns=${to_ns}`));

  await tab('Clear filter');
  await tab('Flame graph');
  await see('Click a node');
  await pointAt('collide\n49.7 ms', 60);
  await picture('flame');

  await tab('Zones');
  await firstCell('job');
  await tab('count');
  await firstCell('fib');
  await picture('zones');

  await tab('SQL');
  await firstCell('job');
  await page.getByRole('textbox').fill('SELECT count(*), 9007199254740993 FROM zones');
  await page.getByRole('button', { name: 'Run' }).click();
  await firstCell('5161');
  await page.getByRole('cell', { name: '9007199254740993' }).last().waitFor();
  await picture('sql');
  await page.getByText('Tables and columns').click();
  await see('self_dur');
  await page.getByRole('textbox').fill('SELECT * FROM zone');
  await page.getByRole('button', { name: 'Run' }).click();
  await page.locator('#problem', { hasText: 'zones' }).waitFor();
}

async function testLinksAndMarkup() {
  await page.goto((await call('zone_detail', { instance_id: tag, zone_id: 0 })).view);
  await page.locator('dd', { hasText: tag }).first().waitFor();
  await see('Statistics of this range');
  await pointAt(tag, 52);
  for (const view of ['Overview', 'Zones', 'SQL']) {
    await tab(view);
    await page.locator('main').getByText('onerror').first().waitFor();
    assert.equal(await page.locator('img').count(), 0);
  }
  assert.equal(await page.title(), `${tag} · tracyd`);
}

async function testGroup() {
  await call('group', { instance_ids: ['game', 'slow'], alias: 'both', align_on: 'zone:update' });
  await page.goto(`${url}/#/both/overview`);
  await see('10,322');
  await picture('group');
  await page.getByRole('link', { name: 'workload' }).last().click();
  await see('Only process 1');
  await see('not to these counts');
  await tab('Timeline');
  await see('Statistics of this range');
  await pointAt('Show only this thread', 34);
  await click();
  await see('Only process 1 thread');
  await tab('Zones');
  await page.getByRole('row', { name: /^job 120 / }).waitFor();
}

async function testToken() {
  await page.evaluate(() => sessionStorage.setItem('token', 'wrong'));
  await page.goto(`${url}/#/game/zones`);
  await page.getByPlaceholder('Token').fill(process.env.TRACYD_TOKEN);
  assert.equal(await page.locator('td').count(), 0);
  await page.keyboard.press('Enter');
  await firstCell('job');
}

async function testFollowing() {
  const idle = async () =>
    (await call('list_instances', {})).instances.find(({ id }) => id === 'live').idle_seconds;
  await page.goto(`${url}/#/live/overview`);
  await page.locator('dl').waitFor();
  await page.waitForResponse('**/tools/overview');
  const [before, started] = [await idle(), performance.now()];
  const shown = await page.locator('dl').textContent();
  await page.waitForResponse('**/tools/overview');
  await page.waitForResponse('**/tools/overview');
  const waited = (performance.now() - started) / 1000;
  assert.notEqual(await page.locator('dl').textContent(), shown);
  assert.ok((await idle()) >= before + waited - 0.01, 'following must not count as a use');

  await call('unload_capture', { instance_id: 'live' });
  await page.getByRole('button', { name: 'Load it again' }).click();
  await page.locator('.state', { hasText: 'loaded' }).waitFor();
}

try {
  await testViews();
  await testLinksAndMarkup();
  await testGroup();
  await testToken();
  await testFollowing();
  assert.deepEqual(faults, []);
} finally {
  await browser.close();
}
