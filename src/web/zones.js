// Zone statistics. The server sorts, so a heading sorts all zones and not only those shown.
import { address, records } from './api.js';
import {
  chooser,
  controls,
  element,
  fieldColumn,
  fill,
  heading,
  link,
  note,
  table,
} from './dom.js';

const SORTABLE = [
  'name',
  'count',
  'self_ns',
  'total_ns',
  'mean_ns',
  'p50_ns',
  'p90_ns',
  'p99_ns',
  'max_ns',
];

/** @type {import("./api.js").View} */
export function zones({ root, instance, params, call }) {
  /** @param {import("./api.js").Args} changes */
  const changed = (changes) => address(instance, 'zones', { ...params, ...changes });
  const name = element('input', {
    value: params.name ?? '',
    placeholder: 'Name',
    ariaLabel: 'Name',
  });
  name.onchange = () => void (location.hash = changed({ name: name.value }));
  const kind = chooser('Kind', ['CPU', 'GPU'], params.gpu ? 'GPU' : 'CPU', (choice) => {
    location.hash = changed({ gpu: choice === 'GPU' || null });
  });
  const results = element('div');
  fill(root, controls(name, kind), results);

  return async () => {
    const sort = params.sort ?? 'self';
    const stats = await call('zone_stats', {
      sort,
      name: params.name,
      gpu: params.gpu,
      limit: 500,
    });
    const rows = records(stats);
    const columns = SORTABLE.map((field) => ({
      ...fieldColumn(rows, field),
      title: link(changed({ sort: heading(field) }), heading(field)),
      sorted: heading(field) === sort,
    }));
    const source = {
      title: 'source',
      cell: (/** @type {import("./api.js").Reply} */ row) =>
        row.file && note(`${row.file}:${row.line}`),
    };
    fill(results, table(rows, [...columns, 'open_count', source], stats.truncated));
  };
}
