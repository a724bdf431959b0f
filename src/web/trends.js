// The projects in the history. For one: where something changed, its trend, and the runs.
import { address, changed } from './address.js';
import { records } from './api.js';
import { colour, Drawing } from './canvas.js';
import { button, controls, element, fill, link, note } from './dom.js';
import { load } from './home.js';
import { remarks } from './notices.js';
import { facts, PAGE_ROWS, section, sectionIfAny } from './tables.js';
import { figure, readable, wholeStart } from './units.js';

/** @typedef {import("./api.js").Reply} Reply */

const HEIGHT = 220;
const MARGIN = 28;
const MOST_POINTS = 5000;

/** @param {string} run_id */
const openRun = (run_id) => load(`run:${run_id}`);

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

/** @type {(rows: Reply[], measure: string | undefined, clock: string) => string | undefined} */
function columnOf(rows, measure, clock) {
  const { unit, column } = MEASURES[measure ?? ''] ?? MEASURES.median;
  const onCpu = clock === 'cpu' && unit === 'ns' ? ['cpu_median_ns'] : [];
  return [...onCpu, column, 'self_ns', 'peak_bytes', 'count'].find((name) =>
    rows.some((row) => row[name] !== null),
  );
}

/** @type {(drawing: Drawing, reply: Reply, name: string) => void} */
function drawTrend(drawing, reply, name) {
  const all = records(reply.runs).reverse();
  const changes = records(reply.changes);
  const lead = changes[0] ?? all.findLast((row) => row.name === name) ?? all.at(-1);
  const isLead = (/** @type {Reply} */ row) =>
    ['name', 'subject', 'function'].every((key) => row[key] === lead[key]);
  const column = columnOf(
    all.filter(isLead),
    changes[0]?.measure,
    records(reply.judged_apart)[0]?.clock,
  );
  if (!column) return drawing.clear(0);
  const rows = all.filter((row) => isLead(row) && row[column] !== null);
  const unit = reply.runs.units[reply.runs.columns.indexOf(column)];
  const most = Math.max(...rows.map((row) => row[column]));
  const width = drawing.width / rows.length;
  const y = (/** @type {number} */ value) =>
    HEIGHT - 6 - (HEIGHT - 6 - 1.5 * MARGIN) * (value / (most || 1));
  drawing.clear(HEIGHT);
  drawing.rectangle(0, y(most), drawing.width, 0.5, colour('dim'));
  drawing.line(
    rows.map((row, i) => [(i + 0.5) * width, y(row[column])]),
    colour('accent'),
  );
  const [calm, disturbed] = [colour('accent'), colour('runnable')];
  rows.forEach((row, i) => {
    const change = changes.find((change) => change.run_id === row.run_id && isLead(change));
    const step =
      change &&
      (change.change_percent === null
        ? change.measure
        : `${change.change_percent > 0 ? '+' : ''}${change.change_percent}%`);
    if (change) {
      drawing.rectangle(
        i * width,
        MARGIN / 2,
        2,
        HEIGHT,
        colour(change.change_percent < 0 ? 'good' : 'bad'),
      );
      drawing.caption(step, Math.min(i * width + 3, drawing.width - 64), HEIGHT - 14);
    }
    drawing.rectangle(
      (i + 0.5) * width - 2.5,
      y(row[column]) - 2.5,
      5,
      5,
      row.disturbed ? disturbed : calm,
    );
    const lines = [
      readable(row[column], unit),
      row.captured,
      ...row.labels,
      step && `changed here: ${step}`,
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
      button(run_id.slice(0, 12), () => openRun(run_id), 'plain'),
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
