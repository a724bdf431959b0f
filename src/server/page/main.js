// Chooses the view from the address, #/INSTANCE/VIEW?PARAMETERS, and keeps it up to date.
import { address, callTool, rememberToken, ToolError } from './api.js';
import { button, byId, element, fill, link, note } from './dom.js';
import { flame } from './flame.js';
import { frames } from './frames.js';
import { home, loadAndShow, stateLabel } from './home.js';
import { overview } from './overview.js';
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
  ['sql', ['SQL', sql]],
]);

const FOLLOW_MS = 1000;
let visits = 0;
let redraw = () => {};

function tokenForm() {
  const input = element('input', { type: 'password', ariaLabel: 'Token', placeholder: 'Token' });
  const submit = () => {
    rememberToken(input.value.trim());
    show();
  };
  input.onkeydown = (event) => void (event.key === 'Enter' && submit());
  return element('span', {}, input, ' ', button('Use this token', submit));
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
 * @param {import("./api.js").Args} filters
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
  const applied = Object.entries(filters).filter(([, value]) => value !== undefined);
  const filterNote = applied.length > 0 && [
    note(applied.map(([name, value]) => `${name}=${value}`).join(' ')),
    link(address(instance, current), 'Clear filter'),
  ];
  fill(byId('navigation'), element('b', {}, instance), ...tabs, ...(filterNote || []), state);
}

/**
 * Draws again for as long as the view is shown and its data can change.
 * @param {() => boolean} isShown
 * @param {() => Promise<boolean>} step returns whether to go on
 */
async function follow(isShown, step) {
  for (let more = true; more && isShown();) {
    const started = performance.now();
    try {
      if (!document.hidden) more = await step();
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
  byId('problem').hidden = byId('tooltip').hidden = true;
  byId('navigation').replaceChildren();
  byId('view').replaceChildren(root);
  document.title = instance ? `${instance} · tracyd` : 'tracyd';
  if (instance) showNavigation(instance, view, filters, state);

  let onlyWatches = false;
  /** @type {import("./api.js").Context} */
  const context = {
    root,
    instance,
    params,
    call: (tool, args) =>
      callTool(tool, { instance_id: instance, ...filters, ...args }, onlyWatches),
    attempt(work) {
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
    if (row) fill(state, stateLabel(row));
    await draw();
    if (hadTrouble && isShown()) byId('problem').hidden = true;
    troubled = false;
    onlyWatches = true;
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
