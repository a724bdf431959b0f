// Home's actions, live instances, and what the page says when something goes wrong.
import assert from 'node:assert/strict';
import { copyFileSync, existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import {
  button,
  call,
  column,
  control,
  data,
  drawn,
  fact,
  holdBack,
  jump,
  moving,
  page,
  press,
  row,
  scratch,
  see,
  settled,
  visit,
} from './browser.js';

const listed = async (wanted) =>
  (await call('list_instances', {})).instances.find(({ id }) => id === wanted);
const failure = (text) => page.locator('#failure', { hasText: text }).waitFor();
const instanceRow = (id) => page.locator(`tr[data-key^="${id} "]`);

async function load(path) {
  await page.getByPlaceholder('Path of a capture').fill(path);
  await button('Load').click();
}

export async function aTokenMayBeAnyText() {
  await page.evaluate(() => globalThis.sessionStorage.setItem('token', 'wrong'));
  await moving(() => jump('game/zones'));
  for (const token of ['wrong €', process.env.TRACYD_TOKEN]) {
    await settled();
    assert.equal(await row('job').isVisible(), false);
    await page.getByPlaceholder('Token').fill(token);
    await moving(() => page.keyboard.press('Enter'));
  }
  await row('job').waitFor();
}

export async function filesGoUpAndDown() {
  await visit('');
  await page.locator('input[type=file]').setInputFiles(`${data}/game-rerun.tracy`);
  await page.waitForURL(/overview$/);
  await see('5,161');
  const id = await page.locator('#instance b').textContent();
  const { path } = await listed(id);

  await visit('');
  const download = page.waitForEvent('download');
  await button('Download', instanceRow(id)).click();
  assert.deepEqual(
    readFileSync(await (await download).path()),
    readFileSync(`${data}/game-rerun.tracy`),
  );

  page.once('dialog', (dialog) => dialog.accept(`${scratch}/saved.tracy`));
  await button('Save', instanceRow(id)).click();
  await see('Saved as /');
  writeFileSync(`${scratch}/saved.tracy`, '');
  page.once('dialog', async (dialog) => {
    page.once('dialog', (question) => question.accept());
    await dialog.accept(`${scratch}/saved.tracy`);
  });
  await drawn(() => button('Save', instanceRow(id)).click());
  const { summary } = await call('load_capture', { path: `${scratch}/saved.tracy`, wait_s: 250 });
  assert.equal(summary.zones, 5161);

  const remove = button('Delete', page.locator(`tr[data-key="${path}"]`));
  page.once('dialog', (dialog) => dialog.dismiss());
  await remove.click();
  assert.ok(existsSync(path));
  page.once('dialog', (dialog) => dialog.accept());
  await remove.click();
  await remove.waitFor({ state: 'detached' });
  assert.ok(!existsSync(path));
}

export async function failuresShowAndStay() {
  const path = `${scratch}/gone.tracy`;
  for (let i = 0; i < 22; i++) {
    const copy = i ? `${path}${i}` : path;
    copyFileSync(`${data}/crash.tracy`, copy);
    await call('load_capture', { path: copy, alias: 'copy', wait_s: 250 });
    await call('unload_capture', { instance_id: 'copy' });
  }
  rmSync(path);
  await visit('');
  await press('Next');
  await button(path).first().click();
  await failure('gone.tracy');
  await page.waitForResponse('**/tools/list_instances');
  await page.waitForResponse('**/tools/list_instances');
  await page.mouse.wheel(0, 5000);
  assert.ok((await page.locator('#failure').boundingBox()).y >= 0);

  const connection = await holdBack('live_connect');
  await page.getByLabel('Address').fill('127.0.0.1:1');
  await button('Connect').click();
  await see('Connecting to 127.0.0.1:1…');
  connection.release();
  await failure('nothing listening');
  assert.doesNotMatch(await page.locator('#failure').textContent(), /discover_instances|wait_s/);
}

export async function aWarningShows() {
  await visit('');
  await load(`${scratch}/cut.json`);
  await page.waitForURL(/overview$/);
  const { warning } = await call('overview', {
    instance_id: await page.locator('#instance b').textContent(),
  });
  await page.locator('.finding', { hasText: warning.slice(1, 30) }).waitFor();
}

export async function commandsAndSavedEventsShow() {
  await visit('build/overview');
  assert.deepEqual(await column('command'), [
    'workload-0.13.1 cut.json',
    'workload-0.13.1 wide.json',
  ]);
  await visit('');
  const saves = page.locator('section section', { hasText: 'Saved around the events of watch' });
  await saves.getByRole('button').click();
  await page.waitForURL(/overview$/);
  assert.equal(await fact('program'), 'workload-0.13.1');
}

export async function adviceForAgentsIsLeftOut() {
  const texts = {
    'it is full. Call stop_capture on one; list_instances shows them': 'It is full.',
    'two are missing; list_members shows which. They left: group loads them': 'Two are missing.',
    "no such zone. 'zone_stats' is near; overview tells what it holds.":
      "No such zone. 'zone_stats' is near.",
    'there are no frames. Group by time instead': 'There are no frames. Group by time instead.',
  };
  const shown = await page.evaluate(
    async ([texts, module]) => {
      const { forPeople } = await import(module);
      return texts.map((text) => forPeople(text));
    },
    [Object.keys(texts), '/page/notices.js'],
  );
  assert.deepEqual(shown, Object.values(texts));
}

export async function anEvictedCaptureComesBackInPlace() {
  await call('unload_capture', { instance_id: 'slow' });
  await moving(() => jump('slow/zones?name=collide'));
  await page.locator('#problem', { hasText: 'unloaded' }).waitFor();
  assert.doesNotMatch(await page.locator('#problem').textContent(), /load_capture/);
  await button('Load it again').click();
  await row('collide').waitFor();
  assert.match(page.url(), /#\/slow\/zones\?name=collide$/);
  assert.deepEqual(await column('total'), ['145 ms']);
}

export async function aLiveInstanceIsFollowed() {
  const redrawn = async () => {
    for (let i = 0; i < 2; i++) await page.waitForResponse('**/tools/overview');
  };
  await visit('live/overview');
  const [shown, idle, started] = [
    await fact('duration'),
    (await listed('live')).idle_seconds,
    performance.now(),
  ];
  await control('from (s)').fill('12');
  await redrawn();
  await page.locator('.facts div', { hasText: 'duration' }).filter({ hasNotText: shown }).waitFor();
  const waited = (performance.now() - started) / 1000;
  assert.ok(
    (await listed('live')).idle_seconds >= idle + waited - 0.01,
    'following must not count as a use',
  );
  assert.equal(await page.locator(':focus').inputValue(), '12');
  await control('from (s)').fill('');

  const link = page.locator('main a').first();
  await link.focus();
  await redrawn();
  assert.ok(await link.evaluate((link) => link.matches(':focus')));

  await page.route('**/tools/*', (route) => route.abort());
  await see('The server does not answer');
  assert.equal(await page.locator('#instance').textContent(), 'live');
  await page.unroute('**/tools/*');
  await page.locator('#problem').waitFor({ state: 'hidden' });
  await see('recording');

  await visit('');
  await drawn(() => button('Stop', instanceRow('live')).click());
  await instanceRow('live').getByText('ended (stopped)').waitFor();
}

export async function loadingIsNoError() {
  const isLoading = (row) =>
    row.id === 'game' ? { ...row, state: 'loading', progress: 0.4 } : row;
  const list = await call('list_instances', {});
  const json = { ...list, instances: list.instances.map(isLoading) };
  await page.route('**/tools/list_instances', (route) => route.fulfill({ json }));
  await jump('game/zones');
  await see('loading (40%)');
  assert.equal(await page.locator('main').getAttribute('aria-busy'), 'true');
  await page.unroute('**/tools/list_instances');
  await row('job').waitFor();
  assert.equal(await page.locator('#instance .state').textContent(), 'loaded');
}
