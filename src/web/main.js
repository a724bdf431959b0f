// Draws the view that the address names, and keeps it up to date. A change of address cancels the
// drawing that was under way.
import { address, FILTERS, here, only } from './address.js';
import { callTool, learnTools, ToolError, tools } from './api.js';
import { button, byId, element, fill, note } from './dom.js';
import { stateLabel } from './home.js';
import { act, clearNotices, showProblem } from './notices.js';
import { filterControls, viewOptions } from './options.js';
import { forgetRoster, learnRoster } from './roster.js';
import { readable } from './units.js';
import { INSTANCE_VIEWS, SERVER_VIEWS } from './views.js';

/** @typedef {import("./api.js").Reply} Reply */
/** @typedef {import("./address.js").Params} Params */
/** @typedef {import("./address.js").Place & {definition: import("./views.js").View}} Place */

const FOLLOW_MS = 1000;
const KEPT_REPLIES = 24;
const CHANGING = ['loading', 'waiting', 'recording'];

let visit = new AbortController();
/** @type {{instance: string, view: string, draw: ReturnType<Place["definition"]["open"]>} | undefined} */
let opened;
/** @type {Reply} the latest reply of list_instances */
let list = { instances: [] };
/** @type {Map<string, Reply>} of instances that no longer change, so a redrawing costs no call */
const replies = new Map();

/** @param {string} id */
const listed = (id) => list.instances.findLast((/** @type {Reply} */ row) => row.id === id);

/** @returns {Place} */
function locate() {
  const place = here();
  const views = place.instance ? INSTANCE_VIEWS : SERVER_VIEWS;
  const [view, definition] = [...views].find(([name]) => name === place.view) ?? [...views][0];
  return { ...place, view, definition };
}

/** @param {Place} place */
function showFrame({ instance, view, params, definition }) {
  /** @type {(owner: string, views: typeof SERVER_VIEWS, params: Params) => HTMLElement[]} */
  const tabs = (owner, views, params) =>
    [...views].map(([name, { title }]) =>
      element(
        'a',
        { href: address(owner, name, params), ariaCurrent: name === view ? 'page' : null },
        title,
      ),
    );
  const row = instance && listed(instance);
  fill(byId('places'), ...tabs('', SERVER_VIEWS, {}));
  fill(byId('instance'), element('b', {}, instance), row && stateLabel(row));
  fill(byId('tabs'), ...(instance ? tabs(instance, INSTANCE_VIEWS, only(params, FILTERS)) : []));
  fill(
    byId('options'),
    tools.size > 0 && instance && filterControls(params),
    tools.size > 0 && viewOptions(view, definition.options?.(list) ?? {}, params),
  );
}

/** @param {Reply} reply */
function showCaveats({ partial_capture, window_from_ns, waiting_to_start }) {
  const texts = [
    partial_capture && 'This capture is incomplete: the overview tells why.',
    window_from_ns !== undefined &&
      `Only what came after ${readable(window_from_ns, 'ts')} is kept.`,
    waiting_to_start && 'The capture is waiting for its start.',
  ];
  fill(byId('caveats'), ...texts.map((text) => text && note(`${text} `)));
}

/**
 * @param {Place} place
 * @param {Required<import("./api.js").Manner>} manner
 * @returns {import("./views.js").Context}
 */
function contextOf({ instance, params }, manner) {
  /** @type {import("./views.js").Context["callWith"]} */
  async function callWith(tool, given = {}) {
    const known = tools.get(tool)?.args ?? {};
    /** @type {Params} */
    const args = only({ instance_id: instance, ...given }, Object.keys(known));
    for (const [name, value] of Object.entries(args)) {
      if ((value ?? '') === '') delete args[name];
      else if (known[name].type === 'array') args[name] = [value].flat();
    }
    const rows = [args.instance_id, args.base_instance_id ?? args.instance_id].map(listed);
    const isSettled = rows.every((row) => row && !CHANGING.includes(row.state));
    const key = JSON.stringify([
      tool,
      args,
      rows.map((row) => [row?.path, row?.recording, row?.mtime]),
    ]);
    const reply = replies.get(key) ?? (await callTool(tool, args, manner));
    manner.signal.throwIfAborted();
    replies.delete(key);
    if (isSettled) replies.set(key, reply);
    if (replies.size > KEPT_REPLIES) replies.delete([...replies.keys()][0]);
    if (args.instance_id === instance) showCaveats(reply);
    return reply;
  }
  const call = (/** @type {string} */ tool, args = {}) => callWith(tool, { ...params, ...args });
  return { instance, params, list, isRepeat: manner.onlyWatches, call, callWith };
}

/**
 * The button for an instance that has gone. It comes back under its name, to the same address.
 * @type {(error: unknown, place: Place) => HTMLElement | undefined}
 */
function wayBack(error, { instance, params }) {
  const path = error instanceof ToolError && error.path;
  const alias = [instance, params.base_instance_id].find((id) => id && !listed(id));
  if (!path || !alias) return undefined;
  return button('Load it again', () =>
    act(
      `Loading ${path}`,
      async () => void (await callTool('load_capture', { path, alias, wait_s: 1 })),
    ),
  );
}

/**
 * @param {Place} place
 * @param {Required<import("./api.js").Manner>} manner
 * @returns {Promise<boolean>} whether the view was drawn
 */
async function draw(place, manner) {
  list = await callTool('list_instances', {}, manner);
  await learnTools();
  manner.signal.throwIfAborted();
  showFrame(place);
  if (listed(place.instance)?.state === 'loading') return false;
  const context = contextOf(place, manner);
  if (place.instance) {
    await learnRoster((sql, limit) => context.callWith('query', { sql, limit }));
    showFrame(place);
  }
  await opened?.draw(context);
  manner.signal.throwIfAborted();
  return true;
}

/** @type {(ms: number) => Promise<void>} */
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

// Drawing again would move what is being pressed, or drop a selection.
const userIsBusy = () => document.querySelector('main :active') || getSelection()?.type === 'Range';

/**
 * Draws the view, and again for as long as it is shown and its data can change. What the user asks
 * for is a use of the instance; following it is not.
 * @param {Place} place
 * @param {AbortSignal} signal
 */
async function follow(place, signal) {
  const main = byId('main');
  for (let onlyWatches = false; !signal.aborted;) {
    const started = performance.now();
    let isReachable = true;
    try {
      const isDrawn = await draw(place, { signal, onlyWatches });
      onlyWatches ||= isDrawn;
      showProblem('problem', null);
      main.className = isDrawn ? '' : 'blank';
      main.ariaBusy = String(!isDrawn);
    } catch (error) {
      if (signal.aborted) return;
      isReachable = !(error instanceof ToolError && error.code === 'unreachable');
      if (!isReachable) list = { instances: [] };
      showFrame(place);
      showProblem('problem', error, wayBack(error, place));
      // What was drawn before belongs to another address, or to a server that has gone.
      main.className = 'blank';
      main.ariaBusy = 'false';
      if (isReachable && !place.instance) return;
    }
    const ids = [place.instance, place.params.base_instance_id];
    const changes = place.view === 'home' || ids.some((id) => CHANGING.includes(listed(id)?.state));
    if (isReachable && !changes) return;
    // A slow answer is asked for less often, so that watching stays a small part of the load.
    await pause(Math.max(FOLLOW_MS, 5 * (performance.now() - started)));
    while (!signal.aborted && (document.hidden || userIsBusy())) await pause(FOLLOW_MS / 4);
  }
}

let lastAddress = '';

/** @param {Event} [cause] */
function show(cause) {
  visit.abort();
  visit = new AbortController();
  const place = locate();
  const { instance, view } = place;
  if (cause?.type === 'hashchange') {
    if (location.hash === lastAddress) replies.clear();
    clearNotices();
  }
  lastAddress = location.hash;
  if (opened?.instance !== instance) {
    forgetRoster();
    showCaveats({});
  }
  if (opened?.instance !== instance || opened.view !== view) {
    const root = element('div');
    byId('main').replaceChildren(root);
    opened = { instance, view, draw: place.definition.open(root) };
    replies.clear();
    showProblem('problem', null);
    scrollTo(0, 0);
  }
  document.title = [instance, place.definition.title, 'tracyd'].filter(Boolean).join(' · ');
  byId('tooltip').hidden = true;
  byId('main').ariaBusy = 'true';
  showFrame(place);
  if (cause?.type === 'hashchange') /** @type {HTMLFormElement} */ (byId('options')).reset();
  follow(place, visit.signal);
}

let [resizeTimer, width] = [0, innerWidth];
addEventListener('resize', (event) => {
  if (innerWidth === width || !document.querySelector('canvas')) return;
  width = innerWidth;
  clearTimeout(resizeTimer);
  resizeTimer = setTimeout(() => show(event), 150);
});
byId('options').onsubmit = (event) => event.preventDefault();
addEventListener('hashchange', show);
show();
