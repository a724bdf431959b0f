// The front page: the instances and the captures on disk, and what can be done with them.
import { address } from './address.js';
import { callTool, captureFile, records, upload } from './api.js';
import { button, controls, element, entry, fill, link, meter, note } from './dom.js';
import { act, forPeople } from './notices.js';
import { columnsOf, pager, table } from './tables.js';
import { baseName, bytes, figure, heading, plain } from './units.js';

/** @typedef {import("./api.js").Reply} Reply */

const CATALOG_EVERY = 5; // drawings; it is read from disk
const CAPTURES = 20;

/** @param {Reply} reply */
const toInstance = ({ instance_id }) => ({ next: address(instance_id, 'overview') });

/** @param {string} path */
const loadPath = (path) => callTool('load_capture', { path, wait_s: 1 }).then(toInstance);

/** @param {string} path */
export const load = (path) => act(`Loading ${path}`, () => loadPath(path));

/** @param {Reply} instance */
export function stateLabel({ state, end_reason, stalled, progress }) {
  const detail = stalled ? 'stalled' : progress ? `${Math.round(100 * progress)}%` : end_reason;
  return element('span', { className: `state ${state}` }, detail ? `${state} (${detail})` : state);
}

/** @type {(used: number, limit: number) => HTMLElement} */
const memory = (used, limit) =>
  element('span', { className: 'place' }, meter(used, limit), ` ${bytes(used)} of ${bytes(limit)}`);

/** @param {Reply} instance */
function untilEviction({ evicted_in_s: left, state }) {
  if (left === null) return state === 'ended' ? 'never: only in memory' : `never while ${state}`;
  return left >= 120 ? `in ${Math.round(left / 60)} min` : `in ${Math.round(left)} s`;
}

/** @param {string} instance_id */
const fileName = (instance_id) => `${instance_id.replace(/[^\p{L}\p{N}.@-]+/gu, '_')}.tracy`;

/** @param {string} lost */
const leftOut = (lost) => lost && ` The format has no place for some of it: ${lost}.`;

/** @param {string} instance_id */
function save(instance_id) {
  const path = prompt(`Save ${instance_id} on the server, under this absolute path:`);
  if (!path) return;
  act(`Saving ${instance_id}`, async () => {
    const write = (/** @type {boolean} */ overwrite) =>
      callTool('save_trace', { instance_id, path, overwrite, async_mode: false });
    const saved = await write(false).catch((error) => {
      if (error.code !== 'already_exists') throw error;
      return confirm(`${path} exists. Replace it?`) ? write(true) : undefined;
    });
    if (!saved) return undefined;
    const lost = saved.lost.map((/** @type {Reply} */ { count, meaning }) => `${count} ${meaning}`);
    return { outcome: `Saved as ${saved.path}.${leftOut(lost.join('; '))}` };
  });
}

/** @param {string} instance_id */
const download = (instance_id) =>
  act(`Downloading ${instance_id}`, async () => {
    const { file, lost } = await captureFile(instance_id);
    const href = URL.createObjectURL(file);
    element('a', { href, download: fileName(instance_id) }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60000);
    return { outcome: leftOut(heading(lost)) };
  });

/** @type {(text: string, tool: string, args: Reply, question?: string) => void} */
function perform(text, tool, args, question) {
  if (!question || confirm(question)) act(text, async () => void (await callTool(tool, args)));
}

/** @param {Reply} instance */
function instanceActions({ id, state }) {
  const args = { instance_id: id };
  const isLive = ['waiting', 'recording'].includes(state);
  const hasData = !['loading', 'failed', 'waiting'].includes(state);
  return element(
    'span',
    { className: 'actions' },
    hasData && button('Save', () => save(id), 'plain'),
    hasData && button('Download', () => download(id), 'plain'),
    button(
      'Unload',
      () =>
        perform(
          `Unloading ${id}`,
          'unload_capture',
          args,
          `Unload ${id}? An agent may be using it.`,
        ),
      'plain',
    ),
    isLive && button('Stop', () => perform(`Stopping ${id}`, 'stop_capture', args), 'plain'),
  );
}

/** @param {Reply} list */
function instanceTable(list) {
  if (!list.instances.length)
    return note('None yet. Load a capture, or connect to a running program.');
  /** @type {import("./tables.js").Column[]} */
  const columns = [
    { title: 'instance', cell: (row) => link(address(row.id, 'overview'), row.id) },
    { title: 'kind', cell: (row) => row.kind },
    { title: 'state', cell: stateLabel },
    {
      title: 'memory',
      cell: (row) =>
        memory(row.memory_bytes, row.memory_limit_mb * 2 ** 20 || list.memory_limit_bytes),
    },
    { title: 'evicted', cell: untilEviction },
    {
      title: 'source',
      cell: (row) =>
        row.load_error
          ? forPeople(row.load_error.message)
          : element('span', { title: row.path ?? '' }, row.path ? baseName(row.path) : row.program),
    },
    { title: '', cell: instanceActions },
  ];
  return table(list.instances, columns, (row) => `${row.id} ${row.state}`);
}

/** @param {Reply} row */
const pathCell = ({ path, status }) =>
  path && (status === 'deleted' ? note(path) : button(path, () => load(path), 'plain'));

/** @param {Reply} row */
function deleteCell({ path, kind, status }) {
  // Users' own files are not the server's to delete.
  if (!path || kind === 'file' || ['deleted', 'recording'].includes(status)) return null;
  return button(
    'Delete',
    () => perform(`Deleting ${path}`, 'delete_capture', { path }, `Delete ${path} for good?`),
    'plain place',
  );
}

/** @type {(title: string, part: Reply, more?: import("./tables.js").Column[]) => HTMLElement | false} */
function storedTable(title, part, more = []) {
  const columns = columnsOf(part, { omit: ['pid', 'host'], cells: { path: pathCell } });
  return (
    part.rows.length > 0 &&
    element(
      'section',
      {},
      element('h2', {}, title),
      table(records(part), [...columns, ...more], (row) => row.path ?? ''),
    )
  );
}

/** @param {Reply} instance one that saves the time around each event, as `save_on` asks */
export function savedFiles({ id, saves }) {
  const { count, max_saves, output_dir, events_not_saved, problem, latest } = saves;
  const texts = [
    `${count} of at most ${max_saves} files, in ${output_dir}.`,
    count > latest.length && `These are the latest ${latest.length}.`,
    events_not_saved > 0 && `Events that were not saved: ${plain(events_not_saved)}.`,
    problem && forPeople(problem),
  ];
  /** @type {import("./tables.js").Column[]} */
  const columns = [
    { title: 'file', cell: ({ path }) => button(baseName(path), () => load(path), 'plain') },
    { title: 'events', numeric: true, cell: ({ events }) => figure(events) },
    { title: 'first at', numeric: true, cell: ({ first_ns }) => figure(first_ns, 'ts') },
    { title: 'longest', numeric: true, cell: ({ longest_ns }) => figure(longest_ns, 'ns') },
  ];
  return element(
    'section',
    {},
    element('h2', {}, `Saved around the events of ${id}`),
    element('p', {}, note(texts.filter(Boolean).join(' '))),
    count > 0 && table(latest, columns, ({ path }) => path),
  );
}

function openers() {
  const file = element('input', { type: 'file', hidden: true, ariaLabel: 'File to upload' });
  file.onchange = () => {
    const [chosen] = file.files ?? [];
    if (chosen) act(`Uploading ${chosen.name}`, async () => loadPath((await upload(chosen)).path));
    file.value = '';
  };
  return controls(
    entry({ size: 40, placeholder: 'Path of a capture' }, 'Load', load),
    entry({ placeholder: 'localhost:8086', ariaLabel: 'Address' }, 'Connect', (to) =>
      act(`Connecting to ${to || 'localhost:8086'}`, () =>
        callTool('live_connect', { address: to || null }).then(toInstance),
      ),
    ),
    button('Upload a file…', () => file.click()),
    file,
  );
}

/** @type {import("./views.js").View} */
export const home = {
  title: 'Home',
  open(root) {
    const [instances, captures] = [element('section'), element('section')];
    root.append(openers(), instances, captures);
    let drawings = 0;
    return async ({ list, isRepeat, call }) => {
      fill(
        instances,
        element('h2', {}, `Instances (${list.instances.length} of ${list.max_instances})`),
        controls(note('Server memory'), memory(list.memory_bytes, list.memory_limit_bytes)),
        instanceTable(list),
        ...list.instances.filter((/** @type {Reply} */ row) => row.saves).map(savedFiles),
      );
      if (isRepeat && ++drawings % CATALOG_EVERY) return;
      const stored = await call('list_captures', { limit: CAPTURES });
      const paged = [stored.captures, stored.files]
        .filter(Boolean)
        .sort((a, b) => b.truncated - a.truncated || b.rows.length - a.rows.length);
      fill(
        captures,
        ...[stored.catalog_problem, stored.warning].map(
          (text) => text && element('p', {}, note(forPeople(text))),
        ),
        stored.captures &&
          storedTable('Recent captures', stored.captures, [{ title: '', cell: deleteCell }]),
        stored.files && storedTable('Files', stored.files),
        paged[0] && pager(paged[0], CAPTURES),
        stored.evictions && storedTable('Evictions', stored.evictions),
      );
    };
  },
};
