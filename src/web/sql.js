// A box for SQL. Results are shown exactly as they come, without units.
import { change, here } from './address.js';
import { callTool, records, ToolError } from './api.js';
import { button, controls, element, fill, finding, note } from './dom.js';
import { remarks, showProblem } from './notices.js';
import { pager, table } from './tables.js';

/** @typedef {import("./api.js").Reply} Reply */

const EXAMPLE = 'SELECT name, count, self_ns\nFROM zone_stats\nORDER BY self_ns DESC\nLIMIT 20';
const ROWS = 1000;

/** @param {unknown} value */
const exact = (value) =>
  value === null ? note('NULL') : element('data', { value: String(value) }, String(value));

/** @param {Reply} result */
const resultTable = ({ columns, rows }) =>
  table(
    rows,
    columns.map((/** @type {string} */ title, /** @type {number} */ i) => ({
      title,
      cell: (/** @type {unknown[]} */ row) => exact(row[i]),
      numeric: rows.some((/** @type {unknown[]} */ row) => typeof row[i] === 'number'),
    })),
  );

function tableList() {
  const body = element('div', {}, note('Loading…'));
  const list = element('details', {}, element('summary', {}, 'Tables and columns'), body);
  const columns = ['table', 'row_count', 'columns', 'description'].map((name) => ({
    title: name.replace('_', ' '),
    cell: (/** @type {Reply} */ row) => String(row[name] ?? ''),
  }));
  list.ontoggle = () =>
    list.open &&
    callTool('schema', { instance_id: here().instance }).then(
      (schema) => fill(body, table(records(schema), columns)),
      (error) => list.isConnected && showProblem('failure', error),
    );
  return list;
}

/** @param {HTMLElement} root */
function open(root) {
  const box = element('textarea', { rows: 6, spellcheck: false, ariaLabel: 'SQL' });
  const results = element('div', { className: 'results' });

  // The address holds the query that ran. What is in the box is kept until the tab is closed.
  const key = `sql ${here().instance}`;
  const keep = () =>
    sessionStorage.setItem(key, JSON.stringify({ text: box.value, ran: here().params.sql }));
  const run = () => change({ sql: box.value });
  box.oninput = keep;
  box.onkeydown = (event) =>
    void (event.key === 'Enter' && (event.ctrlKey || event.metaKey) && run());
  root.append(
    box,
    controls(button('Run', run), note('Ctrl+Enter runs it. Times are nanoseconds.')),
    tableList(),
    results,
  );

  return async (/** @type {import("./views.js").Context} */ { params, isRepeat, call }) => {
    // A query runs again only when the user asks.
    if (isRepeat) return;
    const kept = JSON.parse(sessionStorage.getItem(key) ?? 'null');
    const text =
      kept && (!params.sql || kept.ran === params.sql) ? kept.text : (params.sql ?? EXAMPLE);
    if (box.value !== text) box.value = text;
    keep();
    const sql = params.sql ?? (text === EXAMPLE && EXAMPLE);
    if (!sql) return fill(results);
    fill(results, note('Running…'));
    try {
      const result = await call('query', { sql, limit: ROWS });
      fill(results, remarks(result), resultTable(result), pager(result, ROWS));
    } catch (error) {
      // A fault in the query leaves the box in sight, to be mended.
      if (!(error instanceof ToolError) || error.path || error.code === 'unreachable') throw error;
      fill(results, Object.assign(finding(true, error.message), { role: 'alert' }));
    }
  };
}

/** @type {import("./views.js").View} */
export const sql = { title: 'SQL', open };
