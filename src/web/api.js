// Requests to the server, and the shapes of its replies.

/** @typedef {Record<string, any>} Reply */
/** @typedef {import("./address.js").Params} Params */

/**
 * What GET /tools tells of a tool: its view, and the JSON Schema of each argument.
 * @typedef {{name: string, view: string | null, args: Record<string, Reply>}} Tool
 */

/**
 * @typedef {object} Manner
 * @property {AbortSignal} [signal]
 * @property {boolean} [onlyWatches] the call does not count as a use, and so puts off no eviction
 */

export class ToolError extends Error {
  /** @param {{code: string, message: string, path?: string}} error */
  constructor(error) {
    super(error.message);
    this.code = error.code;
    this.path = error.path;
  }
}

/** @param {string} token */
export const rememberToken = (token) => sessionStorage.setItem('token', token);

/**
 * @param {string} path
 * @param {RequestInit & Manner} [options]
 */
async function request(path, options = {}) {
  const headers = new Headers();
  // A header holds bytes, and the server compares them with the token's UTF-8.
  const token = new TextEncoder().encode(sessionStorage.getItem('token') ?? '');
  const bytes = String.fromCharCode(...token.filter((byte) => byte >= 32 && byte !== 127));
  if (bytes) headers.set('Authorization', `Bearer ${bytes}`);
  if (options.onlyWatches) headers.set('X-Tracyd-Watch', '1');
  const response = await fetch(path, { ...options, headers }).catch(() => {
    options.signal?.throwIfAborted();
    throw new ToolError({ code: 'unreachable', message: 'The server does not answer.' });
  });
  if (response.ok) return response;
  const otherwise = {
    code: 'http',
    message: `The server answered with status ${response.status}.`,
  };
  const { error } = await response.json().catch(() => ({}));
  options.signal?.throwIfAborted();
  throw new ToolError(error ?? otherwise);
}

/**
 * @param {string} tool
 * @param {Params} args
 * @param {Manner} [manner]
 * @returns {Promise<Reply>}
 */
export async function callTool(tool, args, manner = {}) {
  const body = JSON.stringify(args);
  const text = await (await request(`/tools/${tool}`, { method: 'POST', body, ...manner })).text();
  manner.signal?.throwIfAborted();
  return JSON.parse(text, keepLargeIntegers);
}

/**
 * An address in an SQL result may not fit a double. Where the browser can, it stays exact.
 * @param {string} _key
 * @param {unknown} value
 * @param {{source?: string}} [context]
 */
function keepLargeIntegers(_key, value, context) {
  const inexact = typeof value === 'number' && Math.abs(value) > Number.MAX_SAFE_INTEGER;
  return inexact && /^-?\d+$/.test(context?.source ?? '') ? context?.source : value;
}

/** @type {Map<string, Tool>} empty until `learnTools` has succeeded */
export const tools = new Map();

export async function learnTools() {
  if (tools.size) return;
  for (const { name, view, inputSchema } of (await (await request('/tools')).json()).tools) {
    tools.set(name, { name, view, args: inputSchema.properties });
  }
}

/**
 * The arguments of all the tools whose replies link to a view.
 * @param {string} view
 * @returns {Record<string, Reply>}
 */
export const argumentsOf = (view) =>
  Object.assign({}, ...[...tools.values()].map((tool) => tool.view === view && tool.args));

/** @type {(file: File) => Promise<Reply>} */
export const upload = async (file) =>
  (
    await request(`/captures/${encodeURIComponent(file.name)}`, { method: 'PUT', body: file })
  ).json();

/**
 * An instance as a .tracy file, and what that format could not hold.
 * @param {string} instance
 */
export async function captureFile(instance) {
  const response = await request(`/instances/${encodeURIComponent(instance)}/capture`);
  return { file: await response.blob(), lost: response.headers.get('X-Tracyd-Lost') ?? '' };
}

/**
 * The rows of a table in a reply, each as an object. A table that is missing has none.
 * @param {Reply | undefined} table
 * @returns {Reply[]}
 */
export const records = (table) =>
  (table?.rows ?? []).map((/** @type {unknown[]} */ row) =>
    Object.fromEntries(row.map((value, i) => [table?.columns[i], value])),
  );
