// The processes and threads of the instance that is shown, so that every view names them alike.
import { records } from './api.js';

/** @typedef {import("./api.js").Reply} Reply */

/** @type {{processes: Reply[], threads: Reply[]}} */
export const roster = { processes: [], threads: [] };

const MOST_ROWS = 20000;
let hasSeveralHosts = false;

/** @param {(sql: string, limit: number) => Promise<Reply>} query */
export async function learnRoster(query) {
  const [processes, threads] = await Promise.all([
    query(
      'SELECT process_id, program, host, label, substr(command, 1, 200) AS command FROM processes',
      MOST_ROWS,
    ),
    query('SELECT process_id, tid, name FROM threads ORDER BY name IS NULL, name, tid', MOST_ROWS),
  ]);
  Object.assign(roster, { processes: records(processes), threads: records(threads) });
  hasSeveralHosts = roster.processes.some(({ host }) => host !== roster.processes[0].host);
}

export const forgetRoster = () => Object.assign(roster, { processes: [], threads: [] });

/**
 * Such as "solver #3 (rank 3 on node2)".
 * @param {number | string} id
 */
export function processName(id) {
  const { program, label, host } = roster.processes[Number(id)] ?? {};
  const place = [label, hasSeveralHosts && host && `on ${host}`].filter(Boolean).join(' ');
  return `${program ?? 'process'} #${id}${place && ` (${place})`}`;
}

/**
 * The processes that the filters `process_id` and `thread` leave. None if neither is set.
 * @param {Reply} params
 */
export function chosenProcesses({ process_id, thread }) {
  if (process_id) return [process_id];
  const named = roster.threads.filter(({ tid, name }) => thread === String(tid) || thread === name);
  return [...new Set(named.map((row) => row.process_id))].sort((a, b) => a - b);
}

/** @param {Reply} thread */
export const threadName = ({ name, tid }) => `${name ?? 'thread'} (${tid})`;
