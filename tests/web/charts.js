// What the drawings show, by pointer and by keyboard, and that figures and text stay in sight.
import assert from 'node:assert/strict';
import {
  call,
  clickOn,
  column,
  control,
  drawn,
  fact,
  follow,
  keyTo,
  markup,
  page,
  params,
  pointAt,
  press,
  records,
  row,
  see,
  tooltip,
  visit,
} from './browser.js';

const isInWindow = async (selector) => {
  const [{ x, y, width, height }, size] = [
    await page.locator(selector).boundingBox(),
    page.viewportSize(),
  ];
  return x >= 0 && y >= 0 && x + width <= size.width && y + height <= size.height;
};

export async function flameNodesTellTheirCost() {
  await visit('game/flame');
  await pointAt('collide\n49.7 ms (9.3%), self 49.7 ms');
  await visit('game/flame?direction=bottom_up');
  await pointAt('load asset\n36.0 ms (6.8%)\n');
  await clickOn('collide\n49.7 ms (9.3%)\n');
  await keyTo('collide');
  assert.equal((await page.locator('.outline').boundingBox()).width, 1240);
}

export async function framesAreChosenByKeyboard() {
  await visit('game/frames');
  assert.deepEqual(await column('holds'), ['15', '14']);
  await page.locator('canvas').focus();
  for (let i = 0; i < 3; i++) await page.keyboard.press('ArrowRight');
  assert.match(await tooltip(), /^Frame 4: /);
  await drawn(() => page.keyboard.press('Enter'));
  await see('Frame 4 took');
}

export async function theTimelineShowsWaits() {
  const [{ zone_id }] = records(await call('find_zones', { instance_id: 'pipe', name: 'fetch' }));
  const zone = await call('zone_detail', { instance_id: 'pipe', zone_id });
  await visit(zone.view);
  await pointAt(
    `blocked for ${(zone.blocked_ns / 1e6).toFixed(2)} ms\nreason: lock or condition\nwoken by decoder`,
  );
  await drawn(() => control('path').check());
  await keyTo('Critical path: decode, running');
  await follow('What it waited for');
  assert.ok((await column('thread')).includes('reader'));
  await keyTo('reader (');
}

export async function theTimelineShowsQueuesAndPlots() {
  await visit('game/timeline?from_ns=420000000&to_ns=423000000');
  await keyTo('entities\n');
  await clickOn('shadows\n50.0 µs');
  assert.equal(await fact('duration'), '50.0 µs');
}

export async function aZoneInAFarLaneShows() {
  await visit(
    (
      await call('zone_detail', {
        instance_id: 'wide',
        zone_id: records(await call('find_zones', { instance_id: 'wide', name: 'task 35' }))[0]
          .zone_id,
      })
    ).view,
  );
  await see('25 to 40 of 40 threads');
  const scrolled = () => page.evaluate(() => globalThis.scrollY);
  const before = await scrolled();
  await keyTo('task 35');
  await page.evaluate((y) => globalThis.scrollTo(0, y), before);
  const [zone, detail] = [
    await page.locator('.outline').boundingBox(),
    await page.locator('.detail').boundingBox(),
  ];
  assert.ok(zone.y > 0 && zone.y + zone.height < detail.y);
  await press('Earlier threads');
  await keyTo('task 1\n');
}

export async function aCrowdThatFillsTheWidthOpens() {
  await visit('wide/timeline?thread=1&from_ns=1000000&to_ns=9000000');
  await clickOn(' zones\n');
  assert.ok(params().to_ns - params().from_ns < 2e6);
  await keyTo('tick\n');
}

export async function tooltipsStayInTheWindow() {
  await visit('wide/timeline');
  const { width, height } = page.viewportSize();
  let shown = 0;
  for (let y = height - 1; y > height - 50; y -= 6) {
    await page.mouse.move(width - 30, y);
    if (await page.locator('#tooltip').isVisible())
      assert.ok(++shown && (await isInWindow('#tooltip')));
  }
  assert.ok(shown > 0);
}

export async function sourceShowsEachLinesCost() {
  await visit('pipe/source');
  const lines = await page.locator('.listing tbody tr').allTextContents();
  const hot = lines.findIndex((line) => /^73\.5% 11,54638 +for \(long i/.test(line));
  assert.match(lines[hot - 1], /^37\s*\S/);
}

export async function comparisonsAndTrendsAreDrawn() {
  await visit('slow/compare');
  await drawn(() => control('base').selectOption('game'));
  await pointAt('collide\n145 ms');
  assert.match(await tooltip(), /self was 49\.7 ms; slower/);
  await follow('Swap the sides');
  await row('faster').waitFor();

  await follow('History');
  await follow('nightly');
  await follow('parse');
  await keyTo('changed here: +');
  assert.match(await tooltip(), /commit=09/);
}

export async function aTrendKeepsTestbedsApart() {
  for (const [instance_id, testbed] of [
    ['game', 'a'],
    ['slow', 'b'],
  ])
    await call('archive', { instance_id, project: 'beds', labels: [`testbed=${testbed}`] });
  await visit('/history?project=beds&name=collide');
  await keyTo('line: a');
  await keyTo('line: b');
  await page.keyboard.press('Enter');
  await page.waitForURL(/overview$/);
  await see('5,161');
}

export async function markupStaysText() {
  const instance = encodeURIComponent(markup);
  await visit((await call('zone_detail', { instance_id: markup, zone_id: 0 })).view);
  assert.equal(await fact('text'), markup);
  await pointAt(`${markup}\n900 µs`);
  for (const view of ['overview', 'zones', 'calls', 'flame', 'sql']) {
    await visit(`${instance}/${view}`);
    await page.locator('main').getByText('onerror').first().waitFor();
    assert.equal(await page.locator('img').count(), 0);
  }
  assert.equal(await page.title(), `${markup} · SQL · tracyd`);
}

// With SCREENSHOTS=FOLDER, this also saves a picture of each.
export async function everyViewFitsANarrowWindow() {
  await visit('pipe/overview');
  const views = await page
    .locator('#tabs a')
    .evaluateAll((tabs) => tabs.map(({ hash }) => hash.split('/')[2]));
  const own = {
    compare: 'slow/compare?base_instance_id=game',
    processes: 'both/processes',
    gpu: 'game/gpu',
    locks: 'game/locks',
  };
  const targets = {
    ...Object.fromEntries(views.map((view) => [view, `pipe/${view}`])),
    ...own,
    home: '',
    history: '/history?project=nightly',
  };
  await page.setViewportSize({ width: 400, height: 800 });
  for (const [name, target] of Object.entries(targets)) {
    await visit(target);
    const hidden = await page
      .locator('main data')
      .evaluateAll((all) => all.filter((one) => one.getBoundingClientRect().right > 400).length);
    assert.equal(
      hidden + (await page.evaluate(() => globalThis.document.documentElement.scrollWidth)),
      400,
      name,
    );
    if (process.env.SCREENSHOTS)
      await page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}.png` });
  }
}

export async function everyViewCopesWithLittle() {
  await visit('wide/overview');
  const views = await page
    .locator('#tabs a')
    .evaluateAll((tabs) => tabs.map(({ hash }) => hash.split('/')[2]));
  for (const place of ['wide/VIEW?path=true', 'pipe/VIEW?from_ns=5&to_ns=6', 'held/VIEW']) {
    for (const view of views.filter((view) => view !== 'path'))
      await visit(place.replace('VIEW', view));
  }
}

export async function theTimelineIsDraggedAndZoomed() {
  await visit('game/timeline?from_ns=420000000&to_ns=432400000');
  const { x, y } = await page.locator('canvas').boundingBox();
  await page.mouse.move(x + 620, y + 55);
  await page.mouse.down();
  await page.mouse.move(x + 520, y + 55, { steps: 4 });
  await page.mouse.up();
  await page.waitForURL(/from_ns=421000000&to_ns=433400000$/);
  await page.keyboard.down('Control');
  await drawn(() => page.mouse.wheel(0, -139));
  await page.keyboard.up('Control');
  const { from_ns, to_ns } = params();
  assert.ok(Math.abs(to_ns - from_ns - 6.2e6) < 1e4 && Math.abs(from_ns - 423.6e6) < 1e4);
}
