// The processes and threads of the instance that is shown, so that every view names them alike.
import { records } from './api.js';

/** @typedef {import("./api.js").Reply} Reply */

/** @type {{processes: Reply[], threads: Reply[]}} */
export const roster = { processes: [], threads: [] };

const MOST_ROWS = 20000;

/** @param {(sql: string, limit: number) => Promise<Reply>} query */
export async function learnRoster(query) {
  const [processes, threads] = await Promise.all([
    query('SELECT process_id, pid, program FROM processes', MOST_ROWS),
    query('SELECT process_id, tid, name FROM threads ORDER BY name IS NULL, name, tid', MOST_ROWS),
  ]);
  Object.assign(roster, { processes: records(processes), threads: records(threads) });
}

export const forgetRoster = () => Object.assign(roster, { processes: [], threads: [] });

/** @param {number | string} id */
export function processName(id) {
  const process = roster.processes[Number(id)];
  return `${process?.program ?? 'process'} #${id}`;
}

/** @param {Reply} thread */
export const threadName = ({ name, tid }) => `${name ?? 'thread'} (${tid})`;
