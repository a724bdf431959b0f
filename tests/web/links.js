// Every analysis links to a view, and that view shows the reply's own figures.
import assert from 'node:assert/strict';
import { call, follow, keyTo, page, records, url, visit } from './browser.js';

const RANGE = { from_ns: 430e6, to_ns: 480e6 };
const game = (args) => ({ instance_id: 'game', ...args });
const pipe = (args) => ({ instance_id: 'pipe', ...args });

const zoneOf = async (instance_id, name, more) => ({
  instance_id,
  zone_id: records(await call('find_zones', { instance_id, name, ...more }))[0].zone_id,
});

// The arguments to try, which between them change what each tool shows.
const cases = async () => ({
  overview: [game(), { instance_id: 'both', process_id: 1 }],
  frame_stats: [
    game(),
    game({ frame_set: 'audio', budget_ms: 0.03 }),
    game(RANGE),
    game({ offset: 20 }),
  ],
  explain_frame: [
    game(),
    game({ at_ns: 425e6 }),
    game({ frame: 57, frame_set: 'audio' }),
    pipe({ frame: 9, thread: 'decoder' }),
  ],
  zone_stats: [
    game({ sort: 'count' }),
    game({ name: 'job', group_by: ['name', 'thread'] }),
    game({ gpu: true }),
    game({ thread: 'Main', ...RANGE }),
  ],
  find_zones: [
    game({ name: 'collide', sort: 'last' }),
    game({ name: 'fib', offset: 1500 }),
    game({ text: 'textures' }),
  ],
  zone_detail: [
    await zoneOf('game', 'update'),
    await zoneOf('pipe', 'fetch'),
    await zoneOf('game', 'shadows', { gpu: true }),
  ],
  call_tree: [
    game({ direction: 'bottom_up' }),
    game({ name: 'physics' }),
    pipe({ source: 'samples', keep_profiler: true }),
    pipe({ zone: 'merge' }),
  ],
  hot_lines: [
    pipe(),
    pipe({ zone: 'score' }),
    pipe({ function: 'find_slot' }),
    pipe({ keep_profiler: true }),
  ],
  timeline: [game(RANGE), game({ gpu: true, from_ns: 420e6, to_ns: 422e6 })],
  compare: [
    { instance_id: 'slow', base_instance_id: 'game' },
    { instance_id: 'both', process_id: 1, base_process_id: 0, subjects: ['zones'] },
    { instance_id: 'slow', base_project: 'game' },
  ],
  compare_processes: [{ instance_id: 'both' }],
  memory_report: [
    game({ pool: 'staging', show: 'all' }),
    pipe({ show: 'growth' }),
    pipe({ show: 'churn' }),
  ],
  wait_report: [pipe(), pipe({ name: 'commit' }), pipe({ group_by: 'thread', ...RANGE })],
  critical_path: [
    pipe(),
    pipe({ at_ns: 700e6, sort: 'time' }),
    await zoneOf('pipe', 'fetch'),
    game({ frame: 38 }),
  ],
  lock_report: [game(), game({ name: 'job queue', thread: 'worker A' })],
  gpu_report: [game(), game({ show: 'queues', ...RANGE })],
  messages: [game({ min_severity: 'warning' }), game({ text: 'checkpoint', newest_first: true })],
  plots: [game(), game({ name: 'entities', ...RANGE })],
  query: [game({ sql: 'SELECT count(*), max(dur) FROM zones', ...RANGE })],
  history: [{}, { project: 'nightly' }, { project: 'nightly', name: 'parse', last: 30 }],
});

// Tools that read a capture but have no figures of their own to show.
const VIEWLESS = ['schema', 'list_members'];

// What a reply holds for programs, or repeats.
const UNSHOWN =
  /^(total_rows|next_offset|start_ns|depth|pruned_.*|percentile_.*|typical_frames|short_lifetime_ns|not_finite|.*_id|.*tid|pid|line)$/;
const UNSHOWN_OF = {
  call_tree: /^threads$/,
  compare_processes: /^processes$/,
  zone_stats: /^(open_count|non_reentrant_.*)$/,
  plots: /^(first|last)_ts$/,
  history: /^judged_apart$/,
};

// The exact values and the text of every row of every table in the view.
const shownTables = () =>
  page.locator('main tbody').evaluateAll((bodies) =>
    bodies.map((body) =>
      [...body.rows].map((row) => ({
        text: row.textContent,
        values: [...row.querySelectorAll('data')].map(({ value }) => Number(value)),
      })),
    ),
  );

function checkTable(tables, part, isShown, what) {
  const rows = records(part).slice(0, 3);
  const matches = (record) => (row) =>
    Object.entries(record).every(
      ([name, value]) =>
        !isShown(name) ||
        (typeof value === 'number'
          ? row.values.includes(value)
          : !['name', 'text', 'thread', 'pool', 'lock'].includes(name) ||
            row.text.includes(value ?? '')),
    );
  // A call tree has smaller nodes on the page than in a reply.
  const isSame = (table) =>
    'depth' in rows[0] && 'percent' in rows[0]
      ? rows.every((record) => table.some(matches(record)))
      : rows.every((record, i) => table[i] && matches(record)(table[i])) &&
        (part.truncated || table.length === part.rows.length);
  assert.ok(!rows.length || tables.some(isSame), `${what}: no table has ${JSON.stringify(rows)}`);
}

const forPeople = (summary) => summary.replace(' critical_path follows the waits.', '');

async function checkFigures(tool, reply) {
  const what = `${tool} at ${page.url()}`;
  if (tool === 'timeline') {
    const [zone] = records(reply)
      .filter(({ count }) => count === 1)
      .sort((a, b) => b.dur - a.dur);
    await page
      .getByText(`${((reply.to_ns - reply.from_ns) / 1e6).toPrecision(3)} ms`, { exact: true })
      .waitFor();
    return zone ? keyTo(`${zone.name}\n`) : undefined;
  }
  const isShown = (name) => !UNSHOWN.test(name) && !UNSHOWN_OF[tool]?.test(name);
  const text = await page.locator('main').textContent();
  const values = await page
    .locator('main data')
    .evaluateAll((all) => all.map(({ value }) => Number(value)));
  const tables = await shownTables();
  for (const [name, value] of Object.entries({ ...reply, ...reply.counts })) {
    if (!isShown(name)) continue;
    if (typeof value === 'number' && value)
      assert.ok(values.includes(value), `${what}: no ${name} of ${value}`);
    if (name === 'gpu' && value?.rows) assert.ok(values.includes(value.busy_ns), what);
    if (value?.rows && name !== 'other_sets')
      checkTable(tables, value, isShown, `${what}, ${name}`);
  }
  for (const { summary } of [reply, ...(reply.findings ?? [])])
    assert.ok(!summary || text.includes(forPeople(summary)), `${what}: no ${summary}`);
  assert.doesNotMatch(text, /critical_path|_report|compare_processes|list_members/, what);
  if (reply.plot) await keyTo(`${records(reply.plot)[0].name}\n${reply.rows[0][1]} at`);
  else if (reply.rows) checkTable(tables, reply, isShown, what);
}

export async function everyToolsLinkShowsItsFigures() {
  const { tools } = await (await fetch(`${url}/tools`)).json();
  const tried = await cases();
  for (const { name, view, annotations, inputSchema } of tools) {
    const isAnalysis = annotations.readOnlyHint && 'instance_id' in inputSchema.properties;
    assert.ok(view || !isAnalysis || VIEWLESS.includes(name), `${name} declares no view`);
    assert.ok(!view || tried[name], `the link of ${name} is not tested`);
    for (const args of view ? tried[name] : []) {
      const reply = await call(name, args);
      await visit(reply.view);
      await checkFigures(name, reply);
    }
  }
}

export async function everyFindingLeadsToItsFigures() {
  const kinds = new Set();
  for (const instance_id of ['game', 'pipe', 'wide']) {
    for (const { kind, summary, next } of (await call('overview', { instance_id })).findings) {
      if (!next) continue;
      kinds.add(kind);
      await visit(`${instance_id}/overview`);
      await follow('Show', page.locator('.finding', { hasText: forPeople(summary) }));
      await checkFigures(next.tool, await call(next.tool, next.arguments));
    }
  }
  for (const kind of ['hitch', 'error_messages', 'hot_line', 'waits_for_thread'])
    assert.ok(kinds.has(kind), kind);
}
