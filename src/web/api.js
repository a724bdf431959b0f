// Calls to the server's tools, and the addresses of the page's views.

/** @typedef {Record<string, any>} Reply */
/** @typedef {{columns: string[], rows: any[][], truncated?: boolean}} Table */
/** @typedef {Record<string, string | number | boolean | null | undefined>} Args */

/**
 * What a view is given. `call` adds the instance and the filters in the address.
 * @typedef {object} Context
 * @property {HTMLElement} root
 * @property {string} instance
 * @property {Record<string, string>} params
 * @property {Reply} [listed] the instance's entry in list_instances, as of this drawing
 * @property {(tool: string, args?: Args) => Promise<Reply>} call
 * @property {(work: () => Promise<unknown>) => void} attempt runs it, and shows any error
 */

/**
 * A view sets itself up, and returns the function that draws it and follows a live instance.
 * @typedef {(context: Context) => () => Promise<void>} View
 */

/** Arguments that keep `call` from adding the filters. */
export const NO_FILTERS = {
  from_ns: undefined,
  to_ns: undefined,
  thread: undefined,
  process_id: undefined,
};

export class ToolError extends Error {
  /** @param {{code: string, message: string, path?: string}} error */
  constructor(error) {
    super(error.message);
    this.code = error.code;
    this.path = error.path;
  }
}

/** @param {string} token */
export function rememberToken(token) {
  sessionStorage.setItem('token', token);
}

/**
 * A call that only watches does not count as a use, so an open tab keeps nothing from eviction.
 * @param {string} tool
 * @param {Args} args
 * @param {boolean} [onlyWatches]
 * @returns {Promise<Reply>}
 */
export async function callTool(tool, args, onlyWatches = false) {
  const headers = new Headers({ 'Content-Type': 'application/json' });
  const token = sessionStorage.getItem('token');
  if (token) headers.set('Authorization', `Bearer ${token}`);
  if (onlyWatches) headers.set('X-Tracyd-Watch', '1');
  const response = await fetch(`/tools/${tool}`, {
    method: 'POST',
    headers,
    body: JSON.stringify(args),
  }).catch(() => {
    throw new ToolError({ code: 'unreachable', message: 'The server does not answer.' });
  });
  const reply = JSON.parse(await response.text(), keepLargeIntegers);
  if (!response.ok) throw new ToolError(reply.error);
  return reply;
}

/**
 * An address in an SQL result may not fit a double. Where the browser can, it stays exact.
 * @param {string} _key
 * @param {unknown} value
 * @param {{source?: string}} [context]
 */
function keepLargeIntegers(_key, value, context) {
  const inexact = typeof value === 'number' && Math.abs(value) > Number.MAX_SAFE_INTEGER;
  return inexact && context?.source ? context.source : value;
}

/**
 * @param {any} table
 * @returns {Reply[]}
 */
export function records(table) {
  const { columns, rows } = /** @type {Table} */ (table);
  return rows.map((row) => Object.fromEntries(columns.map((name, i) => [name, row[i]])));
}

/**
 * @param {string} instance
 * @param {string} view
 * @param {Args} [params]
 */
export function address(instance, view, params = {}) {
  const given = Object.entries(params).filter(([, value]) => (value ?? '') !== '');
  const query = new URLSearchParams(given.map(([name, value]) => [name, String(value)])).toString();
  return `#/${encodeURIComponent(instance)}/${view}${query && '?'}${query}`;
}

/** @param {string} target an address, which is drawn afresh even if it is the present one */
export function go(target) {
  if (location.hash === target) dispatchEvent(new HashChangeEvent('hashchange'));
  else location.hash = target;
}
