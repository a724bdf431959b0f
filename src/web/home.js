// The front page: the instances, the captures on disk, and the latest evictions.
import { address, callTool, go } from './api.js';
import { bytes, controls, element, entry, fill, link, note, section, table } from './dom.js';

/** @typedef {import("./api.js").Reply} Reply */

const CATALOG_EVERY = 5; // refreshes; it is read from disk

/** @param {Reply} reply */
const showInstance = ({ instance_id }) => go(address(instance_id, 'overview'));

/** @param {string} path */
export const loadAndShow = (path) =>
  callTool('load_capture', { path, wait_s: 1 }).then(showInstance);

/** @param {Reply} instance */
export function stateLabel({ state, end_reason, stalled, progress }) {
  const detail = stalled ? 'stalled' : progress ? `${Math.round(100 * progress)}%` : end_reason;
  return element('span', { className: state }, detail ? `${state} (${detail})` : state);
}

/** @type {(used: number, limit: number) => HTMLElement} */
const memory = (used, limit) =>
  element(
    'span',
    {},
    element('meter', { max: limit, value: used }),
    `${bytes(used)} of ${bytes(limit)}`,
  );

/** @param {Reply} instance */
function untilEviction({ evicted_in_s: left, state }) {
  if (left === null) return state === 'ended' ? 'never: only in memory' : `never while ${state}`;
  return left >= 120 ? `in ${Math.round(left / 60)} min` : `in ${Math.round(left)} s`;
}

/** @param {Reply} list */
function instanceTable(list) {
  if (!list.instances.length) {
    return note('None yet. Load a capture, or connect to a running program.');
  }
  return table(list.instances, [
    { title: 'instance', cell: (row) => link(address(row.id, 'overview'), row.id) },
    'kind',
    { title: 'state', cell: stateLabel },
    {
      title: 'memory',
      cell: (row) =>
        memory(row.memory_bytes, row.memory_limit_mb * 2 ** 20 || list.memory_limit_bytes),
    },
    { title: 'evicted', cell: untilEviction },
    { title: 'source', cell: (row) => row.path ?? row.program },
  ]);
}

/** @type {import("./api.js").View} */
export function home({ root, attempt }) {
  const [instances, captures] = [element('section'), element('section')];
  const load = entry({ size: 50, placeholder: 'Path of a capture' }, 'Load', (path) =>
    attempt(() => loadAndShow(path)),
  );
  const connect = entry({ placeholder: 'localhost:8086', ariaLabel: 'Address' }, 'Connect', (to) =>
    attempt(() => callTool('live_connect', { address: to || null }).then(showInstance)),
  );
  fill(root, instances, controls(load, connect), captures);

  const pathColumn = {
    title: 'path',
    cell: (/** @type {Reply} */ row) =>
      row.path &&
      (row.status === 'deleted'
        ? note(row.path)
        : element(
            'a',
            { href: '#/', onclick: () => attempt(() => loadAndShow(row.path)) },
            row.path,
          )),
  };

  let refreshes = 0;
  return async () => {
    const list = await callTool('list_instances', {});
    fill(
      instances,
      element('h2', {}, `Instances (${list.instances.length} of ${list.max_instances})`),
      controls(note('Server memory'), memory(list.memory_bytes, list.memory_limit_bytes)),
      instanceTable(list),
    );
    if (refreshes++ % CATALOG_EVERY) return;
    const stored = await callTool('list_captures', { limit: 12 });
    if (stored.catalog_problem) return fill(captures, note(stored.catalog_problem));
    fill(
      captures,
      ...section('Recent captures', stored.captures, [
        ...['program', 'started', 'status', 'end_reason', 'size_bytes'],
        pathColumn,
      ]),
      ...(stored.captures_dir
        ? section('Files', stored.files, ['modified', 'size_bytes', pathColumn])
        : []),
      ...section('Evictions', stored.evictions, ['at', 'instance_id', 'reason', pathColumn]),
    );
  };
}
