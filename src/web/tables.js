// The tables and figures of replies. A table shows every column that the tool gave, unless a view
// says otherwise, so a person sees what an agent saw.
import { change, exactly, here } from './address.js';
import { records } from './api.js';
import { button, controls, element, keyed, link, note } from './dom.js';
import { processName, roster } from './roster.js';
import { baseName, figure, heading, plain } from './units.js';

/** @typedef {import("./api.js").Reply} Reply */
/** @typedef {import("./dom.js").Child} Child */

/**
 * @typedef {object} Column
 * @property {string} title
 * @property {(record: any) => Child} cell
 * @property {boolean} [numeric]
 * @property {string} [sort] the value of the parameter `sort` that orders by this column
 * @property {boolean} [sorted]
 */

/**
 * @typedef {object} Layout
 * @property {string[]} [omit] the columns to leave out
 * @property {Record<string, (record: Reply) => Child>} [cells] for columns that are drawn specially
 * @property {Record<string, string>} [sorts] the value of `sort` for each column that has one
 * @property {string} [sort] the present order
 * @property {number | false} [paged] the rows of a page, if the parameter `offset` moves through it
 */

export const PAGE_ROWS = 200;

/** Ids that say nothing to a person, or nothing beside the name in the same row. */
const UNSHOWN = ['callstack_id', 'lock_id', 'largest_tid', 'waiter_tid', 'holder_tid'];

/** @type {Record<string, string>} */
const TITLES = {
  ts: 'at',
  dur: 'duration',
  self_dur: 'self',
  dur_ns: 'duration',
  process_id: 'process',
  zone_id: 'timeline',
  doing_ns: 'for',
  woken_by_percent: 'its share',
  slowest_zone_id: 'slowest',
  next_zone_id: 'what ends it',
  callstack: 'call stack',
};

/** @param {Column} column */
function titleCell({ title, numeric, sort, sorted }) {
  const order = !sorted ? null : numeric ? 'descending' : 'ascending';
  return element(
    'th',
    { className: numeric ? 'number' : '', ariaSort: order },
    sort ? button(title, () => change({ sort }), 'plain') : title,
  );
}

/**
 * @param {any[]} rows
 * @param {Column[]} columns
 * @param {(record: any) => string} [keyOf] for rows with buttons, which must not change meaning
 */
export function table(rows, columns, keyOf = () => '') {
  if (!rows.length) return element('p', {}, note('None.'));
  /** @type {(record: any, column: Column) => HTMLElement} */
  function cell(record, column) {
    const made = element('td', { className: column.numeric ? 'number' : '' }, column.cell(record));
    made.dataset.title = column.title;
    return made;
  }
  const body = rows.map((record) =>
    keyed(keyOf(record), element('tr', {}, ...columns.map((column) => cell(record, column)))),
  );
  return element(
    'div',
    { className: 'scroll' },
    element(
      'table',
      {},
      element('thead', {}, element('tr', {}, ...columns.map(titleCell))),
      element('tbody', {}, ...body),
    ),
  );
}

/** @param {string[]} lines */
function folded([first, ...rest]) {
  return rest.length
    ? element('details', {}, element('summary', {}, first), rest.join('\n'))
    : first;
}

/** @type {(file: string, line?: number) => HTMLElement} */
export const sourcePlace = (file, line) =>
  element('span', { title: file, className: 'place' }, baseName(file), line ? `:${line}` : '');

/** @param {number} id */
export const processCell = (id) =>
  element(
    'span',
    { className: 'place', title: roster.processes[id]?.command ?? '' },
    processName(id),
  );

/** @type {(record: Reply, name: string, unit: import("./units.js").Unit) => Child} */
function usualCell(record, name, unit) {
  const value = record[name];
  if (value === null) return null;
  if (Array.isArray(value)) return folded(value);
  if (name === 'process_id') return processCell(value);
  if (name === 'file') return sourcePlace(value, record.line);
  if (name.endsWith('zone_id')) return link(exactly('timeline', { zone_id: value }), 'Show');
  if (name === 'thread')
    return element('span', { className: 'place', title: `tid ${record.tid ?? 'unknown'}` }, value);
  return figure(value, unit);
}

/**
 * The columns of a table in a reply, but for those in which no row has a value.
 * @param {Reply} part
 * @param {Layout} [layout]
 * @returns {Column[]}
 */
export function columnsOf(part, { omit = [], cells = {}, sorts = {}, sort } = {}) {
  const rows = records(part);
  /** @type {string[]} */
  const names = part.columns;
  const left = [
    ...UNSHOWN,
    ...omit,
    names.includes('file') && 'line',
    names.includes('thread') && rows.every((row) => row.thread || row.tid === null) && 'tid',
    roster.processes.length < 2 && 'process_id',
  ];
  const columns = names.flatMap((name, i) => {
    const unit = part.units?.[i];
    if (left.includes(name) || rows.every((row) => row[name] === null)) return [];
    return {
      name,
      title: TITLES[name] ?? (unit === 'ts' ? `${heading(name, unit)} at` : heading(name, unit)),
      cell: cells[name] ?? ((/** @type {Reply} */ record) => usualCell(record, name, unit)),
      numeric:
        !/(zone|process)_id$/.test(name) && rows.some((row) => typeof row[name] === 'number'),
      sort: sorts[name],
      sorted: name in sorts && sorts[name] === sort,
    };
  });
  // Where something is comes after what it cost.
  const isLast = (/** @type {{name: string}} */ { name }) =>
    Number(name === 'file' || name.endsWith('zone_id'));
  return columns.sort((a, b) => isLast(a) - isLast(b));
}

/** @param {Reply} part a table that the parameter `offset` moves through */
export function pager({ rows, truncated, total_rows }, size = PAGE_ROWS) {
  const offset = Number(here().params.offset ?? 0);
  if (!offset && !truncated) return null;
  /** @type {(text: string, to: number, disabled: boolean) => HTMLElement} */
  const step = (text, to, disabled) =>
    Object.assign(
      button(text, () => change({ offset: to > 0 && to })),
      { disabled },
    );
  return controls(
    step('Previous', offset - size, !offset),
    step('Next', offset + rows.length, !truncated),
    rows.length > 0 &&
      note(
        `Rows ${plain(offset + 1)} to ${plain(offset + rows.length)}${total_rows ? ` of ${plain(total_rows)}` : ''}`,
      ),
  );
}

/**
 * A table in a reply, under a title if one is given. Nothing if the reply lacks the table.
 * @param {string} title
 * @param {Reply | undefined} part
 * @param {Layout} [layout]
 */
export function section(title, part, layout = {}) {
  if (!part?.rows) return null;
  const cut =
    part.truncated &&
    element('p', {}, note(`Only the first ${plain(part.rows.length)} rows are shown.`));
  return element(
    'section',
    {},
    title && element('h2', {}, title),
    table(records(part), columnsOf(part, layout)),
    layout.paged ? pager(part, layout.paged) : cut,
  );
}

/** @type {typeof section} */
export const sectionIfAny = (title, part, layout) =>
  part?.rows?.length ? section(title, part, layout) : null;

/** @param {[label: string, value: unknown, unit?: string][]} figures those not known are left out */
export const facts = (...figures) =>
  element(
    'dl',
    { className: 'facts' },
    ...figures.map(
      ([label, value, unit]) =>
        (value ?? null) !== null &&
        element('div', {}, element('dt', {}, label), element('dd', {}, figure(value, unit))),
    ),
  );

/**
 * How a stretch of a thread's time was split, as several tools tell it.
 * @param {Reply} reply
 * @returns {Parameters<typeof facts>}
 */
export const stateFacts = (reply) => [
  ['running', reply.cpu_ns, 'ns'],
  ['runnable', reply.runnable_ns, 'ns'],
  ['blocked', reply.blocked_ns, 'ns'],
  ['state unknown', reply.unknown_ns || null, 'ns'],
  ['waited for', reply.wait_reason],
  ['waited in', reply.wait_call],
  ['woken by', reply.woken_by],
];
