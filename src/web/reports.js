// The views that are the tables of one tool.
import { beside, here, only } from './address.js';
import { fill, finding, link, note } from './dom.js';
import { remarks, withoutAdvice } from './notices.js';
import { roster } from './roster.js';
import { facts, PAGE_ROWS, section, sectionIfAny } from './tables.js';
import { wholeStart } from './units.js';

/** @typedef {import("./api.js").Reply} Reply */

/**
 * @param {string} title
 * @param {string} tool
 * @param {Record<string, Reply>} options
 * @param {(reply: Reply, params: Reply) => import("./dom.js").Child[]} parts
 * @returns {import("./views.js").View}
 */
const report = (title, tool, options, parts) => ({
  title,
  options: () => options,
  open:
    (root) =>
    async ({ call, params }) => {
      const reply = await call(tool, { limit: PAGE_ROWS });
      fill(
        root,
        reply.summary && finding(false, withoutAdvice(reply.summary)),
        remarks(reply),
        ...parts(reply, params),
      );
    },
});

const paged = PAGE_ROWS;

/** @param {Reply} row */
const toCalls = ({ name }) =>
  name && link(beside('calls', { name: wholeStart(name), ...only(here().params, ['gpu']) }), name);

const ZONE_SORTS = {
  name: 'name',
  count: 'count',
  self_ns: 'self',
  total_ns: 'total',
  mean_ns: 'mean',
  p50_ns: 'p50',
  p90_ns: 'p90',
  p99_ns: 'p99',
  max_ns: 'max',
};
const ZONE_KEYS = ['name', 'text', 'thread', 'process', 'parent', 'frame', 'time'];

/**
 * The columns that only repeat another, or are all 0, for most captures.
 * @param {Reply} stats
 */
function idleColumns({ columns, rows }) {
  /** @type {(name: string, other?: string) => boolean} */
  const repeats = (name, other) =>
    rows.every(
      (/** @type {unknown[]} */ row) =>
        row[columns.indexOf(name)] === (other ? row[columns.indexOf(other)] : 0),
    );
  return [
    ...(repeats('open_count') ? ['open_count'] : []),
    ...(repeats('non_reentrant_count', 'count') ? ['non_reentrant_count', 'non_reentrant_ns'] : []),
  ];
}

export const zones = report(
  'Zones',
  'zone_stats',
  { name: {}, group_by: { enum: ZONE_KEYS, unset: 'site' }, gpu: {} },
  (reply, params) => {
    const isInOrder = [params.group_by].flat().some((key) => key === 'time' || key === 'frame');
    const sort = params.sort ?? (isInOrder ? undefined : 'self');
    return [
      section('', reply, {
        paged,
        sorts: ZONE_SORTS,
        sort,
        omit: idleColumns(reply),
        cells: { name: toCalls },
      }),
    ];
  },
);

export const calls = report(
  'Calls',
  'find_zones',
  { name: {}, text: {}, sort: {}, gpu: {} },
  (reply) => [section('', reply, { paged })],
);

export const waits = report('Waits', 'wait_report', { name: {}, group_by: {} }, (reply) => [
  section('', reply, { paged, cells: reply.group_by === 'name' ? { name: toCalls } : {} }),
]);

export const locks = report('Locks', 'lock_report', { name: {} }, (reply) => [
  section('Locks', reply, { paged }),
  sectionIfAny('Who blocked whom', reply.blocking),
]);

/** @type {Record<string, string>} */
const MEMORY_TITLES = {
  unfreed: 'Never freed',
  peak: 'Held at the peak',
  all: 'All allocations',
  growth: 'Steady growth',
  churn: 'Short-lived allocations',
};

export const memory = report('Memory', 'memory_report', { show: {}, pool: {} }, (reply, params) => [
  section('Pools', reply.pools),
  section(MEMORY_TITLES[params.show ?? 'unfreed'] ?? '', reply, { paged }),
]);

export const messages = report(
  'Messages',
  'messages',
  { text: {}, min_severity: {}, newest_first: {} },
  (reply) => [section('', reply, { paged })],
);

const PEER_ROWS = 20;
/** One process is still compared with all its peers, so its rows are picked from this many. */
const SEARCHED_PEER_ROWS = 5000;

/** @type {import("./views.js").View} */
export const processes = {
  title: 'Processes',
  options: () => ({ program: {}, peers: {} }),
  open:
    (root) =>
    async ({ call, params: { process_id } }) => {
      if (roster.processes.length < 2)
        return fill(
          root,
          note('This view compares the processes of a group, and this capture has one.'),
        );
      const limit = process_id ? SEARCHED_PEER_ROWS : PEER_ROWS;
      const reply = await call('compare_processes', { limit });
      /** @type {(title: string, part?: Reply) => import("./dom.js").Child} */
      function ranked(title, part) {
        if (!part) return null;
        const at = part.columns.indexOf('process_id');
        const own = part.rows.filter(
          (/** @type {unknown[]} */ row) => !process_id || String(row[at]) === process_id,
        );
        const truncated = part.truncated || own.length > PEER_ROWS;
        const omit = ['program', 'pid', 'host', 'label'];
        return section(title, { ...part, rows: own.slice(0, PEER_ROWS), truncated }, { omit });
      }
      fill(
        root,
        remarks(reply),
        ranked('Furthest above their peers overall', reply.overall),
        ranked('Furthest above their peers in one frame', reply.stragglers),
        ranked('Where a thread first runs another zone', reply.divergences),
        ranked('Last to arrive at collectives', reply.waited_for),
        section('Compared among themselves', reply.peer_sets),
      );
    },
};

/** @type {Record<string, string>} */
const GPU_TITLES = {
  kernels: 'Kernels',
  devices: 'Devices',
  queues: 'Queues',
  waits: 'Where the CPU waits for it',
};

export const gpu = report(
  'GPU',
  'gpu_report',
  { show: { unset: 'everything' } },
  (reply, params) => [
    facts(
      ['busy', reply.busy_ns, 'ns'],
      ['CPU waiting for it', reply.cpu_wait_ns, 'ns'],
      ['bound by', reply.bound_by],
    ),
    sectionIfAny(GPU_TITLES.devices, reply.devices),
    sectionIfAny(GPU_TITLES.queues, reply.queues),
    sectionIfAny('The longest gaps', reply.gaps),
    sectionIfAny(GPU_TITLES.waits, reply.waits),
    sectionIfAny(GPU_TITLES[params.show ?? 'kernels'], reply, { paged }),
  ],
);
