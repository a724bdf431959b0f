// The address is the one state: filters show and carry over, late replies are dropped, and nobody
// loses their place.
import assert from 'node:assert/strict';
import {
  button,
  call,
  clickOn,
  column,
  control,
  drawn,
  fact,
  follow,
  holdBack,
  jump,
  moving,
  page,
  params,
  press,
  records,
  row,
  see,
  settled,
  visit,
} from './browser.js';

const sqlBox = () => page.getByRole('textbox', { name: 'SQL' });
const ENDLESS =
  'WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n';

async function runSql(sql) {
  await sqlBox().fill(sql);
  await press('Run');
}

export async function filtersOnSqlShow() {
  await visit('game/frames');
  await follow('Show on the timeline');
  await follow('SQL');
  await runSql('select count(*) from zones');
  assert.deepEqual(await column('count(*)'), ['303']);
  assert.equal(await control('from (s)').inputValue(), '0.438894326');
  await follow('Clear filters');
  assert.deepEqual(await column('count(*)'), ['5161']);
}

export async function aSlowQueryIsCancelled() {
  await visit('game/sql');
  await sqlBox().fill(ENDLESS);
  const isSlow = (request) => request.postData()?.includes('RECURSIVE');
  const [sent, cancelled] = [
    page.waitForRequest(isSlow),
    page.waitForEvent('requestfailed', isSlow),
  ];
  await button('Run').click();
  await sent;
  await page.locator('main[aria-busy=true]').waitFor();
  await runSql('SELECT 7 AS quick, 9007199254740993 AS large');
  await cancelled;
  assert.deepEqual([await column('quick'), await column('large')], [['7'], ['9007199254740993']]);
}

export async function sqlTextIsKept() {
  await visit('game/sql');
  await runSql('SELECT * FROM zone');
  await page.locator('main [role=alert]', { hasText: 'zones' }).waitFor();
  await sqlBox().fill('SELECT half');
  await page.reload();
  await settled();
  assert.equal(await sqlBox().inputValue(), 'SELECT half');
  await follow('Zones');
  await follow('SQL');
  assert.equal(await sqlBox().inputValue(), 'SELECT half');
  await page.getByText('Tables and columns').click();
  await see('self_dur');
}

export async function theRangeCarriesOver() {
  await visit('game/frames');
  await clickOn('Frame 22:');
  await see('Frame 22 took');
  await follow('Show on the timeline');
  const { from_ns, to_ns } = params();
  await clickOn('Main thread (20709)');
  await follow('Statistics of this range');
  assert.deepEqual(params(), { from_ns, to_ns, thread: '20709' });
  assert.equal(await control('thread').inputValue(), '20709');

  await follow('Timeline');
  await press('Zoom in');
  const zoomed = params();
  assert.ok(Math.abs(zoomed.to_ns - zoomed.from_ns - 0.4 * (to_ns - from_ns)) < 3);
  // A gesture that has not yet come to rest counts too.
  await page.locator('canvas').press('+');
  await page.getByRole('link', { name: 'Zones', exact: true }).click();
  await page.waitForURL(/\/zones/);
  assert.ok(Math.abs(params().to_ns - params().from_ns - 0.2 * (to_ns - from_ns)) < 5);
  await settled();
  await drawn(() =>
    control('from (s)')
      .fill('0.25')
      .then(() => page.keyboard.press('Enter')),
  );
  assert.equal(params().from_ns, '250000000');
}

export async function aTypedFilterSurvivesSorting() {
  await visit('game/zones');
  await control('name').fill('script');
  await button('count').click();
  await page.waitForURL(/name=script&sort=count/);
  await settled();
  assert.deepEqual((await column('name')).sort(), ['script 0', 'script 1', 'script 2']);
  await drawn(() => page.goBack());
  await drawn(() => page.goBack());
  assert.equal(await control('name').inputValue(), '');
  assert.equal((await column('name'))[0], 'job');
}

export async function aLateReplyChangesNothing() {
  await visit('game/zones');
  const slow = await holdBack('zone_stats');
  await jump('game/zones?name=fib');
  const cancelled = page.waitForEvent('requestfailed');
  await slow.arrived;
  await visit('game/zones?name=job');
  slow.release();
  await cancelled;
  assert.deepEqual(await column('name'), ['job']);

  await visit('');
  const load = await holdBack('load_capture');
  await page.getByRole('button', { name: 'game-slow.tracy' }).first().click();
  await see('Loading /');
  await visit('game/locks');
  load.release();
  await page.locator('#activity').waitFor({ state: 'hidden' });
  assert.match(page.url(), /game\/locks$/);
}

export async function anErrorHidesOldFigures() {
  await visit('game/zones');
  await moving(() => jump('game/zones?thread=nobody'));
  await page.locator('#problem', { hasText: 'nobody' }).waitFor();
  assert.equal(await row('job').isVisible(), false);
  await drawn(() => control('thread').selectOption(''));
  await row('job').waitFor();
}

export async function processesHaveOneName() {
  await visit('both/overview');
  assert.deepEqual(await column('process'), ['workload #0 (rank 0)', 'workload #1']);
  await follow('workload #1');
  assert.equal(await control('process').inputValue(), '1');
  await see('not to these counts');
  await follow('Timeline');
  await clickOn('workload #1 › worker A');
  await follow('Zones');
  assert.deepEqual(await column('count'), ['120', '1,080']);
  await visit('both/frames');
  for (const [process_id, frame_set] of ['main', 'audio'].entries()) {
    const label = ['workload #0 (rank 0)', 'workload #1'][process_id];
    await drawn(() => control('process').selectOption({ label }));
    await follow(`${frame_set} of ${label}`);
    const stats = await call('frame_stats', {
      instance_id: 'both',
      process_id,
      frame_set,
    });
    assert.equal(await fact('min'), `${(stats.min_ns / 1000).toPrecision(3)} µs`);
  }
}

export async function everyFilterAppliesToEveryView() {
  await visit('game/path?from_ns=470000000&to_ns=480000000');
  const range = { from_ns: 470e6, to_ns: 480e6 };
  const [{ frame }] = records(await call('frame_stats', { instance_id: 'game', ...range }));
  assert.equal(await fact('frame'), String(frame));

  // This thread is in the second process.
  await visit('both/plots?thread=20763');
  assert.deepEqual([...new Set(await column('process'))], ['workload #1']);
  await follow('Frames');
  assert.equal(await page.locator('.choice[aria-current]').textContent(), 'main of workload #1');
  await follow('Critical path');
  assert.equal(await fact('thread'), 'Main thread');

  await visit('both/processes?process_id=1');
  assert.deepEqual([...new Set(await column('process'))], ['workload #1']);
}

export async function longListsHavePages() {
  await visit('wide/messages');
  for (let i = 0; i < 2; i++) await press('Next');
  assert.deepEqual(
    [(await column('text')).at(-1), await button('Next').isDisabled()],
    ['m549', true],
  );
  await drawn(() =>
    control('text')
      .fill('m54')
      .then(() => page.keyboard.press('Enter')),
  );
  assert.equal((await column('text')).length, 11);
}
