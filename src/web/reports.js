// The views that are only tables: memory, locks and messages.
import { address, go, records } from './api.js';
import { checkbox, controls, element, entry, fill, section } from './dom.js';

/** @typedef {import("./api.js").View} View */

const LIMIT = 500;
export const MESSAGE_COLUMNS = ['ts', 'thread', 'severity', 'text'];

/** @type {typeof section} a section that names each row's process, if there are several */
function report(title, part, columns) {
  const hasOthers = records(part).some((row) => row.process_id > 0);
  return section(title, part, hasOthers ? ['process_id', ...columns] : columns);
}

/** @param {string[] | null} frames innermost first */
function callStack(frames) {
  const [innermost, ...callers] = frames ?? [];
  if (!callers.length) return innermost;
  return element('details', {}, element('summary', {}, innermost), callers.join('\n'));
}

/** @type {View} */
export const memory =
  ({ root, call }) =>
  async () => {
    const reply = await call('memory_report', { limit: LIMIT });
    fill(
      root,
      ...report('Pools', reply.pools, [
        ...['pool', 'peak_bytes', 'unfreed_bytes', 'unfreed_count'],
        ...['allocated_bytes', 'allocated_count'],
      ]),
      ...report('Never freed', reply, [
        ...['pool', 'bytes', 'count', 'largest_bytes', 'largest_zone'],
        { title: 'call stack', cell: (row) => callStack(row.callstack) },
      ]),
    );
  };

/** @type {View} */
export const locks =
  ({ root, call }) =>
  async () => {
    const reply = await call('lock_report', { limit: LIMIT });
    fill(
      root,
      ...report('Locks', reply, [
        ...['name', 'acquisitions', 'contended', 'blocked_ns', 'max_wait_ns'],
        ...['hold_ns', 'max_hold_ns'],
      ]),
      ...report('Who blocked whom', reply.blocking, ['lock', 'waiter', 'holder', 'blocked_ns']),
    );
  };

/** @type {View} */
export function messages({ root, instance, params, call }) {
  const { text, newest_first } = params;
  /** @param {import("./api.js").Args} changes */
  const change = (changes) => go(address(instance, 'messages', { ...params, ...changes }));
  const results = element('div');
  fill(
    root,
    controls(
      entry({ placeholder: 'Text', value: text ?? '' }, 'Find', (text) => change({ text })),
      checkbox('Newest first', Boolean(newest_first), (on) => change({ newest_first: on || null })),
    ),
    results,
  );
  return async () => {
    const log = await call('messages', { text, newest_first, limit: LIMIT });
    fill(results, ...report('Messages', log, MESSAGE_COLUMNS));
  };
}
