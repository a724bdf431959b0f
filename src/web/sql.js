// A box for SQL. Its results are shown as they come, with no units guessed.
import { address, callTool, records } from './api.js';
import { button, controls, element, fill, note, table } from './dom.js';

const EXAMPLE = 'SELECT name, count, self_ns\nFROM zone_stats\nORDER BY self_ns DESC\nLIMIT 20';

/** @param {import("./api.js").Reply} result */
function resultTable({ columns, rows, truncated }) {
  return table(
    rows,
    columns.map((/** @type {string} */ title, /** @type {number} */ i) => ({
      title,
      cell: (/** @type {unknown[]} */ row) => (row[i] === null ? note('NULL') : String(row[i])),
      numeric: rows.some((/** @type {unknown[]} */ row) => typeof row[i] === 'number'),
    })),
    truncated,
  );
}

/** @type {(instance: string, attempt: import("./api.js").Context["attempt"]) => HTMLElement} */
function tableList(instance, attempt) {
  const summary = element('summary', {}, 'Tables and columns');
  const list = element('details', {}, summary);
  list.ontoggle = () =>
    attempt(async () => {
      if (!list.open) return;
      const schema = await callTool('schema', { instance_id: instance });
      fill(list, summary, table(records(schema), ['table', 'row_count', 'columns', 'description']));
    });
  return list;
}

/** @type {import("./api.js").View} */
export function sql({ root, instance, params, attempt }) {
  const box = element('textarea', { rows: 6, spellcheck: false, ariaLabel: 'SQL' });
  box.value = params.sql ?? EXAMPLE;
  const results = element('div', { className: 'results' });
  const { from_ns, to_ns, process_id, thread } = params;
  const filters = { from_ns, to_ns, process_id, thread };

  async function run() {
    fill(results, note('Running…'));
    history.replaceState(null, '', address(instance, 'sql', { ...params, sql: box.value }));
    try {
      const result = await callTool('query', {
        instance_id: instance,
        ...filters,
        sql: box.value,
        limit: 1000,
      });
      fill(results, result.hint && element('p', {}, result.hint), resultTable(result));
    } catch (error) {
      results.replaceChildren();
      throw error;
    }
  }
  box.onkeydown = (event) => {
    if (event.key === 'Enter' && (event.ctrlKey || event.metaKey)) attempt(run);
  };
  const hint = note('Ctrl+Enter runs it. Times are nanoseconds.');
  fill(
    root,
    box,
    controls(
      button('Run', () => attempt(run)),
      hint,
    ),
    tableList(instance, attempt),
    results,
  );

  // A query runs again only when the user asks.
  let hasRun = false;
  return async () => {
    if (!hasRun) attempt(run);
    hasRun = true;
  };
}
