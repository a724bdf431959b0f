// The projects in the history. For one: where something changed, its trend, and the runs.
import { address, changed } from './address.js';
import { records } from './api.js';
import { colour, Drawing, ROW } from './canvas.js';
import { button, controls, element, fill, link, note } from './dom.js';
import { load } from './home.js';
import { remarks } from './notices.js';
import { facts, PAGE_ROWS, section, sectionIfAny } from './tables.js';
import { figure, readable, wholeStart } from './units.js';

/** @typedef {import("./api.js").Reply} Reply */

const HEIGHT = 220;
const MARGIN = 28;
const MOST_POINTS = 5000;
const LINE_COLOURS = ['accent', 'path', 'running', 'text', 'bad'];

/** @param {string} run_id */
const openRun = (run_id) => load(`history://${run_id}`);

/**
 * For each measure by which a change is judged: its unit, and the column of a trend that shows it.
 * @type {Record<string, {unit?: string, column: string}>}
 */
const MEASURES = {
  mean: { unit: 'ns', column: 'self_ns' },
  median: { unit: 'ns', column: 'median_ns' },
  p10: { unit: 'ns', column: 'p10_ns' },
  longest: { unit: 'ns', column: 'longest_ns' },
  calls: { column: 'count' },
  samples: { column: 'count' },
  allocations: { column: 'count' },
  peak: { unit: 'bytes', column: 'peak_bytes' },
  growth: { unit: 'bytes', column: 'unfreed_bytes' },
};

/** @type {(rows: Reply[], measure: string | undefined) => string | undefined} */
function columnOf(rows, measure) {
  const { unit, column } = MEASURES[measure ?? ''] ?? MEASURES.median;
  const isKnownIn = (/** @type {string} */ name) => (/** @type {Reply} */ row) =>
    row[name] !== null;
  if (unit === 'ns' && rows.length && rows.every(isKnownIn('cpu_median_ns')))
    return 'cpu_median_ns';
  return [column, 'self_ns', 'peak_bytes', 'count'].find((name) => rows.some(isKnownIn(name)));
}

/**
 * Runs are comparable only within a testbed and branch, so each pair has a line of its own.
 * @param {Reply} run
 */
const lineOf = ({ testbed, labels }) =>
  [
    testbed ?? 'no testbed',
    labels.find((/** @type {string} */ label) => label.startsWith('branch=')),
  ]
    .filter(Boolean)
    .join(', ');

/**
 * The colours of the lines, those with the most runs first.
 * @param {Reply[]} rows
 */
function lineColours(rows) {
  const counts = new Map();
  for (const line of rows.map(lineOf)) counts.set(line, (counts.get(line) ?? 0) + 1);
  const lines = [...counts.keys()].sort((a, b) => counts.get(b) - counts.get(a));
  return new Map(lines.map((line, i) => [line, colour(LINE_COLOURS[i] ?? 'blocked')]));
}

/** @param {Reply} change */
const stepOf = ({ change_percent, measure }) =>
  change_percent === null ? measure : `${change_percent > 0 ? '+' : ''}${change_percent}%`;

/** @type {(drawing: Drawing, reply: Reply, name: string) => void} */
function drawTrend(drawing, reply, name) {
  const all = records(reply.runs).reverse();
  const changes = records(reply.changes);
  const lead = changes[0] ?? all.findLast((row) => row.name === name) ?? all.at(-1);
  const isLead = (/** @type {Reply} */ row) =>
    ['name', 'subject', 'function'].every((key) => row[key] === lead[key]);
  const column = columnOf(all.filter(isLead), changes[0]?.measure);
  if (!column) return drawing.clear(0);
  const rows = all.filter((row) => isLead(row) && row[column] !== null);
  const unit = reply.runs.units[reply.runs.columns.indexOf(column)];
  const most = Math.max(...rows.map((row) => row[column]));
  const width = drawing.width / rows.length;
  const y = (/** @type {number} */ value) =>
    HEIGHT - 6 - (HEIGHT - 6 - 1.5 * MARGIN) * (value / (most || 1));
  const colours = lineColours(rows);
  const keys = colours.size > 1 ? [...colours].slice(0, LINE_COLOURS.length) : [];
  drawing.clear(HEIGHT + keys.length * ROW);
  drawing.rectangle(0, y(most), drawing.width, 0.5, colour('dim'));
  for (const [line, stroke] of colours) {
    const points = rows.flatMap((row, i) =>
      lineOf(row) === line ? [[(i + 0.5) * width, y(row[column])]] : [],
    );
    drawing.line(points, stroke);
  }
  keys.forEach(([line, stroke], i) => {
    drawing.rectangle(6, HEIGHT + (i + 0.5) * ROW - 2, 16, 4, stroke);
    drawing.caption(line, 22, HEIGHT + (i + 0.5) * ROW);
  });
  const disturbed = colour('runnable');
  let marks = 0; // their captions take turns in height, so that near ones stay legible
  rows.forEach((row, i) => {
    const change = changes.find((change) => change.run_id === row.run_id && isLead(change));
    if (change) {
      const fill = colour(change.change_percent < 0 ? 'good' : 'bad');
      drawing.rectangle(i * width, MARGIN / 2, 2, HEIGHT - MARGIN / 2, fill);
      const level = HEIGHT - 14 - (marks++ % 4) * ROW;
      drawing.caption(stepOf(change), Math.min(i * width + 3, drawing.width - 64), level);
    }
    const fill = row.disturbed ? disturbed : (colours.get(lineOf(row)) ?? '');
    drawing.rectangle((i + 0.5) * width - 2.5, y(row[column]) - 2.5, 5, 5, fill);
    const lines = [
      readable(row[column], unit),
      row.captured,
      keys.length > 0 && `line: ${lineOf(row)}`,
      ...row.labels,
      change && `changed here: ${stepOf(change)}`,
      row.disturbed && 'the machine was busy',
    ];
    drawing.targets.push({
      ...{ x: i * width, y: 0, width, height: HEIGHT },
      describe: () => lines.filter(Boolean).join('\n'),
      choose: () => openRun(row.run_id),
    });
  });
  const measure = column.replace(`_${unit}`, '').replaceAll('_', ' ');
  drawing.caption(`${lead.name}: ${measure}, from 0 to ${readable(most, unit)}`, 0, MARGIN / 2);
}

/** @type {Record<string, (row: Reply) => import("./dom.js").Child>} */
const CELLS = {
  name: ({ name }) => link(changed({ name: wholeStart(name) }), name),
  project: ({ project }) => link(address('', 'history', { project }), project),
  labels: ({ labels }) => labels.join(' '),
  run_id: ({ run_id }) =>
    Object.assign(
      button(run_id.slice(0, 12), () => openRun(run_id), 'plain place'),
      { title: `Load ${run_id}` },
    ),
};

/** @type {(name: string) => (change: Reply) => import("./dom.js").Child} */
const level = (name) => (change) => figure(change[name], MEASURES[change.measure]?.unit);

/** @param {HTMLElement} root */
function open(root) {
  const drawing = new Drawing('Trend');
  const [above, below] = [element('div'), element('div')];
  root.append(above, drawing.element, below);

  return async (/** @type {import("./views.js").Context} */ { params, call }) => {
    const reply = await call('history', { limit: PAGE_ROWS });
    const name = params.name ?? wholeStart(records(reply.changes)[0]?.name ?? '');
    const trend =
      name && (await call('history', { name, show: 'both', limit: MOST_POINTS, offset: null }));
    fill(
      above,
      section('Projects', reply.projects, { paged: PAGE_ROWS, cells: CELLS }),
      reply.project &&
        facts(
          ['project', reply.project],
          ['runs', reply.run_count],
          ['earlier runs left out', reply.earlier_runs_left_out],
          ['changes', reply.change_count],
          ['ordered by', reply.ordered_by],
        ),
      remarks(reply),
    );
    if (trend) drawTrend(drawing, trend, name);
    else drawing.clear(0);
    const cells = { ...CELLS, before: level('before'), after: level('after') };
    fill(
      below,
      reply.project &&
        controls(
          note(
            trend
              ? 'Oldest first. Click a run to load it. Orange runs were on a busy machine.'
              : 'Give a name to see its trend.',
          ),
        ),
      section('Changes', reply.changes, {
        paged: params.show === 'changes' && PAGE_ROWS,
        cells,
        omit: ['previous_run_id'],
      }),
      reply.judged_apart?.rows.length > 1 && sectionIfAny('Judged apart', reply.judged_apart),
      section('Runs', reply.runs, { paged: PAGE_ROWS, cells: CELLS, omit: ['path', 'histogram'] }),
    );
  };
}

/** @type {import("./views.js").View} */
export const trends = {
  title: 'History',
  options: () => ({ project: {}, name: {}, labels: {} }),
  open,
};
