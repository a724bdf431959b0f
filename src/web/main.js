// Chooses the view from the address, #/INSTANCE/VIEW?PARAMETERS, and keeps it up to date.
import { address, callTool, rememberToken, ToolError } from './api.js';
import { button, byId, element, entry, fill, link, note, readable } from './dom.js';
import { flame } from './flame.js';
import { frames } from './frames.js';
import { home, loadAndShow, stateLabel } from './home.js';
import { overview } from './overview.js';
import { locks, memory, messages } from './reports.js';
import { sql } from './sql.js';
import { timeline } from './timeline.js';
import { zones } from './zones.js';

/** @type {Map<string, [string, import("./api.js").View]>} */
const views = new Map([
  ['overview', ['Overview', overview]],
  ['frames', ['Frames', frames]],
  ['timeline', ['Timeline', timeline]],
  ['flame', ['Flame graph', flame]],
  ['zones', ['Zones', zones]],
  ['memory', ['Memory', memory]],
  ['locks', ['Locks', locks]],
  ['messages', ['Messages', messages]],
  ['sql', ['SQL', sql]],
]);

const FOLLOW_MS = 1000;
let visits = 0;
let redraw = () => {};

function tokenForm() {
  return entry({ type: 'password', placeholder: 'Token' }, 'Use this token', (token) => {
    rememberToken(token);
    show();
  });
}

/** @param {unknown} error */
function showProblem(error) {
  const { code, path } = error instanceof ToolError ? error : { code: '', path: '' };
  byId('problem').hidden = false;
  fill(
    byId('problem'),
    error instanceof Error ? error.message : String(error),
    ' ',
    path && button('Load it again', () => loadAndShow(path).catch(showProblem)),
    ['unauthorized', 'permission_denied'].includes(code) && tokenForm(),
  );
}

/**
 * @param {string} instance
 * @param {string} current
 * @param {Record<string, string>} filters
 * @param {HTMLElement} state
 */
function showNavigation(instance, current, filters, state) {
  const tabs = [...views].map(([name, [title]]) =>
    element(
      'a',
      { href: address(instance, name, filters), ariaCurrent: name === current ? 'page' : null },
      title,
    ),
  );
  fill(byId('navigation'), element('b', {}, instance), ...tabs, state);

  const { process_id, thread, from_ns, to_ns } = filters;
  const applied = [
    process_id && `process ${process_id}`,
    thread && `thread ${thread}`,
    from_ns && `from ${readable('ts', Number(from_ns))}`,
    to_ns && `to ${readable('ts', Number(to_ns))}`,
  ].filter(Boolean);
  byId('filter').hidden = !applied.length || current === 'sql';
  fill(
    byId('filter'),
    note(`Only ${applied.join(' ')}. `),
    link(address(instance, current), 'Clear filter'),
  );
}

// Drawing again would swallow a click, close a list or drop a selection.
const userIsBusy = () =>
  document.querySelector('main :active, select:focus') || getSelection()?.type === 'Range';

/**
 * Draws again for as long as the view is shown and its data can change.
 * @param {() => boolean} isShown
 * @param {() => Promise<boolean>} step returns whether to go on
 */
async function follow(isShown, step) {
  for (let more = true, first = true; more && isShown(); first = false) {
    const started = performance.now();
    try {
      if (first || !(document.hidden || userIsBusy())) more = await step();
    } catch (error) {
      if (isShown()) showProblem(error);
      more = error instanceof ToolError && ['unreachable', 'not_ready'].includes(error.code);
    }
    // A slow answer is asked for less often, so that watching stays a small part of the load.
    const pause = Math.max(FOLLOW_MS, 5 * (performance.now() - started));
    if (more) await new Promise((resolve) => setTimeout(resolve, pause));
  }
}

function parseAddress() {
  const [path, query] = location.hash.slice(2).split('?');
  const [instance, view] = path.split('/');
  return {
    instance: new URLSearchParams(`id=${instance}`).get('id') ?? '',
    view: views.has(view) ? view : 'overview',
    params: Object.fromEntries(new URLSearchParams(query)),
  };
}

function show() {
  const visit = ++visits;
  const isShown = () => visit === visits;
  const { instance, view, params } = parseAddress();
  const { from_ns, to_ns, process_id, thread } = params;
  const filters = { from_ns, to_ns, process_id, thread };
  const root = element('div');
  const state = element('span', { className: 'state' });
  byId('problem').hidden = byId('tooltip').hidden = byId('filter').hidden = true;
  byId('navigation').replaceChildren();
  byId('view').replaceChildren(root);
  document.title = instance ? `${instance} · tracyd` : 'tracyd';
  if (instance) showNavigation(instance, view, filters, state);

  // What the user asks for is a use of the instance. Following it is not.
  let [hasDrawn, onlyWatches] = [false, false];
  /** @type {import("./api.js").Context} */
  const context = {
    root,
    instance,
    params,
    call: (tool, args) =>
      callTool(tool, { instance_id: instance, ...filters, ...args }, onlyWatches),
    attempt(work) {
      onlyWatches = false;
      byId('problem').hidden = true;
      work().catch((error) => isShown() && showProblem(error));
    },
  };
  const draw = ((instance && views.get(view)?.[1]) || home)(context);
  redraw = () => context.attempt(draw);

  let troubled = false;
  follow(isShown, async () => {
    const hadTrouble = troubled;
    troubled = true;
    const listed = instance ? (await callTool('list_instances', {})).instances : [];
    const row = listed.findLast((/** @type {{id: string}} */ row) => row.id === instance);
    context.listed = row;
    if (row) fill(state, stateLabel(row));
    onlyWatches = hasDrawn;
    await draw();
    if (hadTrouble && isShown()) byId('problem').hidden = true;
    troubled = false;
    hasDrawn = true;
    return !instance || ['loading', 'waiting', 'recording'].includes(row?.state);
  });
}

let resizeTimer = 0;
addEventListener('resize', () => {
  clearTimeout(resizeTimer);
  resizeTimer = setTimeout(() => redraw(), 150);
});
addEventListener('hashchange', show);
show();
