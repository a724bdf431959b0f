// What a view is, and the list of them. A tool names one of these as its `view`.
import { compare } from './compare.js';
import { flame } from './flame.js';
import { frames } from './frames.js';
import { home } from './home.js';
import { overview } from './overview.js';
import { path } from './path.js';
import { plots } from './plots.js';
import { calls, gpu, locks, memory, messages, processes, waits, zones } from './reports.js';
import { source } from './source.js';
import { sql } from './sql.js';
import { timeline } from './timeline.js';
import { trends } from './trends.js';

/** @typedef {import("./api.js").Reply} Reply */
/** @typedef {import("./address.js").Params} Params */

/**
 * What one drawing of a view is given. Once the address changes, its calls throw, so a drawing that
 * has been superseded never gets to show its reply.
 * @typedef {object} Context
 * @property {string} instance
 * @property {Params} params
 * @property {Reply} list the reply of list_instances
 * @property {boolean} isRepeat the address is as it was at the last drawing
 * @property {(tool: string, args?: Params) => Promise<Reply>} call with the parameters that the
 *     tool takes, and then `args`
 * @property {(tool: string, args?: Params) => Promise<Reply>} callWith with only `args`
 */

/**
 * @typedef {object} View
 * @property {string} title
 * @property {(list: Reply) => Record<string, Reply>} [options] see viewOptions
 * @property {(root: HTMLElement) => (context: Context) => Promise<void>} open sets the view up, and
 *     returns what draws it for each address and, while the instance changes, again and again
 */

/** @type {Map<string, View>} */
export const INSTANCE_VIEWS = new Map(
  Object.entries({
    ...{ overview, frames, timeline, path, flame, zones, calls, source, waits, locks, memory },
    ...{ gpu, plots, messages, compare, processes, sql },
  }),
);

/** @type {Map<string, View>} */
export const SERVER_VIEWS = new Map(Object.entries({ home, history: trends }));
