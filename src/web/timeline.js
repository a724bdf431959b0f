// Threads, GPU queues and plots over time. The server sums them up to the size of a pixel. A zoom
// or a drag redraws what is at hand at once, and changes the address when it comes to rest.
import { adjust, beside, change, exactly, FILTERS, isOn, only } from './address.js';
import { records } from './api.js';
import { Drawing } from './canvas.js';
import { button, controls, element, fill, link, note } from './dom.js';
import { drawScene, legend } from './lanes.js';
import { pathSteps } from './path.js';
import { plotsInRange } from './plots.js';
import { roster } from './roster.js';
import { facts, sectionIfAny, stateFacts } from './tables.js';
import { baseName, duration, plain } from './units.js';

/** @typedef {import("./api.js").Reply} Reply */
/** @typedef {import("./lanes.js").Range} Range */
/** @typedef {import("./views.js").Context} Context */

const LANES = 24;
const DEEPEST = 1000;
const PLOTS = 8;
const SHORTEST_NS = 20;
const REST_MS = 150;

/** @type {(range: Range) => {from_ns: number, to_ns: number}} */
const rangeParams = ({ from, to }) => ({ from_ns: Math.floor(from), to_ns: Math.ceil(to) });

/** @type {(zone: Reply, params: Reply) => import("./dom.js").Child[]} */
function zoneDetail(zone, params) {
  const { zone_id } = zone;
  return [
    controls(
      element('b', {}, zone.custom_name ?? zone.name),
      link(exactly('calls', { name: zone.name, gpu: zone.gpu }), 'All its calls'),
      !zone.gpu && link(exactly('path', { zone_id }), 'What it waited for'),
      button('Close', () => change({ zone_id: null, ...params })),
    ),
    facts(
      ['name', zone.custom_name && zone.name],
      ['thread', zone.thread],
      ['start', zone.ts, 'ts'],
      ['launched', zone.cpu_ts, 'ts'],
      ['duration', zone.dur ?? 'never ended', 'ns'],
      ['self', zone.self_dur, 'ns'],
      ['typical', zone.site_p50_ns, 'ns'],
      ['calls', zone.site_count],
      ...stateFacts(zone),
      ['source', zone.file && `${baseName(zone.file)}${zone.line ? `:${zone.line}` : ''}`],
      ['text', zone.text],
    ),
    zone.callstack && element('pre', {}, zone.callstack.join('\n')),
    sectionIfAny('Children', zone.children),
    sectionIfAny('Inside', zone.ancestors),
  ];
}

/**
 * @param {Drawing} drawing
 * @param {(factor: number, centre: number, shift: number) => void} move in widths of the canvas
 */
function listenForMoves(drawing, move) {
  const { canvas } = drawing;
  canvas.addEventListener('wheel', (event) => {
    // A pinch comes as a wheel with Ctrl. The plain wheel is left to scroll through the threads.
    const zooms = event.ctrlKey || event.metaKey;
    if (!zooms && Math.abs(event.deltaX) <= Math.abs(event.deltaY)) return;
    event.preventDefault();
    const pixels = event.deltaMode === event.DOM_DELTA_PIXEL ? 1 : 30;
    const factor = zooms ? 1.005 ** Math.max(-200, Math.min(200, event.deltaY * pixels)) : 1;
    move(factor, event.offsetX / drawing.width, (event.deltaX * pixels) / drawing.width);
  });
  let grabbedAt = 0;
  canvas.addEventListener('pointerdown', (event) => {
    canvas.setPointerCapture(event.pointerId);
    grabbedAt = event.clientX;
    drawing.dragged = false;
  });
  canvas.addEventListener('pointermove', (event) => {
    if (!event.buttons || (!drawing.dragged && Math.abs(event.clientX - grabbedAt) < 4)) return;
    drawing.dragged = true;
    move(1, 0, (grabbedAt - event.clientX) / drawing.width);
    grabbedAt = event.clientX;
  });
  canvas.addEventListener('keydown', ({ key, shiftKey, ctrlKey, metaKey }) => {
    const { cursor } = drawing;
    const centre = cursor ? (cursor.x + cursor.width / 2) / drawing.width : 0.5;
    if (ctrlKey || metaKey) return;
    if (key === '+' || key === '-') move(key === '+' ? 0.5 : 2, centre, 0);
    if (shiftKey && key === 'ArrowLeft') move(1, 0, -0.2);
    if (shiftKey && key === 'ArrowRight') move(1, 0, 0.2);
  });
}

/**
 * A crowd is opened to its own length or, if that would hardly be closer,
 * to a fifth of the range, at the place that was chosen.
 * @type {(piece: Reply, shown: Range, at: number) => Range}
 */
function rangeOfCrowd({ ts, dur }, { from, to }, at) {
  const [centre, span] = dur * 5 < to - from ? [ts + dur / 2, dur * 1.2] : [at, (to - from) / 5];
  const half = Math.max(span, SHORTEST_NS) / 2;
  return { from: centre - half, to: centre + half };
}

/**
 * The threads and GPU queues of one range: the address's, else the chosen zone's, else the whole.
 * @type {(context: Context, zone: Reply | undefined, pixels: number) => Promise<Reply[]>}
 */
async function fetchLanes({ call, params }, zone, pixels) {
  const args = { pixels, lanes: params.lanes ?? LANES, limit: 100000, offset: null };
  if (zone && zone.ts !== null && !params.from_ns && !params.to_ns) {
    const length = Math.max(zone.dur ?? 1e6, 2 * SHORTEST_NS);
    Object.assign(args, rangeParams({ from: zone.ts - length / 2, to: zone.ts + 1.5 * length }));
  }
  if (zone?.depth >= 32 && !params.max_depth)
    Object.assign(args, { max_depth: Math.min(zone?.depth + 8, DEEPEST) });
  if (isOn(params.gpu)) return [await call('timeline', args)];
  const threads = await call('timeline', { ...args, states: true });
  const range = threads.lanes.total ? only(threads, ['from_ns', 'to_ns']) : {};
  const queues = await call('timeline', {
    ...args,
    ...range,
    gpu: true,
    first_lane: params.first_queue,
  });
  return [threads, queues].filter(
    (reply) => reply.lanes.total || (reply === threads && !queues.lanes.total),
  );
}

/**
 * The path of the chosen zone or frame, else of the frame in the middle of a chosen range, else of
 * the longest. It is empty if there is no such frame.
 * @type {(context: Context, shown: Reply) => Promise<Reply[]>}
 */
function fetchPath(context, { from_ns, to_ns }) {
  const { params } = context;
  const at_ns = params.from_ns && !params.frame ? Math.round((from_ns + to_ns) / 2) : null;
  const frame = { ...only(params, ['frame', 'frame_set', 'process_id']), at_ns };
  return pathSteps(context, params.zone_id ? only(params, ['zone_id']) : frame).catch((error) => {
    if (error.code !== 'not_found') throw error;
    return [];
  });
}

/** @type {(reply: Reply, params: Reply) => import("./dom.js").Child[]} */
function lanePager({ lanes }, params) {
  const isThreads = lanes.columns.includes('tid');
  const noun = isThreads ? 'threads' : 'queues';
  const name = isThreads || isOn(params.gpu) ? 'first_lane' : 'first_queue';
  const first = records(lanes)[0]?.lane ?? lanes.total;
  const [size, end] = [Number(params.lanes ?? LANES), first + lanes.rows.length];
  return [
    first > 0 && button(`Earlier ${noun}`, () => change({ [name]: Math.max(first - size, 0) })),
    end < lanes.total && button(`More ${noun}`, () => change({ [name]: end })),
    lanes.rows.length < lanes.total &&
      note(`${first + 1} to ${end} of ${plain(lanes.total)} ${noun}`),
  ];
}

/** @type {(scene: import("./lanes.js").Scene, params: Reply) => import("./dom.js").Child[]} */
function omissions({ timelines, path }, params) {
  const tooDeep = timelines.reduce((sum, reply) => sum + reply.zones_too_deep, 0);
  return [
    !timelines[0].lanes.total && note('There are no zones.'),
    path?.length === 0 && note('Click a thread’s zone to see its critical path.'),
    tooDeep > 0 &&
      (Number(params.max_depth) === DEEPEST
        ? note(`${plain(tooDeep)} zones lie too deep to be drawn.`)
        : button(`Show ${plain(tooDeep)} deeper zones`, () => adjust({ max_depth: DEEPEST }))),
    timelines.some((reply) => reply.truncated || reply.states?.truncated) &&
      note('Not all fits: zoom in.'),
  ];
}

/** @param {HTMLElement} root */
function open(root) {
  const drawing = new Drawing('Timeline');
  const [bar, under, detail] = [controls(), controls(), element('div', { className: 'detail' })];
  root.append(bar, drawing.element, under, detail);

  /** @type {import("./lanes.js").Scene | undefined} */
  let scene;
  /** @type {Range | undefined} where a gesture has led, until the address takes it over */
  let moved;
  let restTimer = 0;
  /** @type {number | undefined} */
  let revealed;

  function settle() {
    const range = moved;
    moved = undefined;
    if (range && root.isConnected) adjust(rangeParams(range));
  }

  /** @type {(factor: number, centre: number, shift: number) => void} */
  function move(factor, centre, shift) {
    if (!scene) return;
    const { from, to } = scene.range;
    const span = Math.min(Math.max((to - from) * factor, SHORTEST_NS), 1e15);
    const start = from + (to - from) * (centre + shift) - span * centre;
    scene.range = moved = { from: start, to: start + span };
    drawScene(drawing, scene);
    clearTimeout(restTimer);
    restTimer = setTimeout(settle, REST_MS);
  }

  /** @type {(text: string, factor: number) => HTMLElement} */
  const zoom = (text, factor) =>
    button(text, () => {
      move(factor, 0.5, 0);
      settle();
    });

  listenForMoves(drawing, move);
  for (const type of ['pointerleave', 'pointerup', 'blur'])
    drawing.canvas.addEventListener(type, settle);

  return async (/** @type {Context} */ context) => {
    const { params, callWith } = context;
    const zone = params.zone_id && (await callWith('zone_detail', { zone_id: params.zone_id }));
    const timelines = await fetchLanes(context, zone, Math.ceil(drawing.width / 2));
    const shown = only(timelines[0], ['from_ns', 'to_ns']);
    const path = isOn(params.path) ? await fetchPath(context, shown) : undefined;
    const drawn = (scene = {
      ...{ timelines, path, zone: zone?.zone_id, plots: scene?.plots ?? [] },
      range: moved ?? { from: shown.from_ns, to: shown.to_ns },
      onThread: ({ process_id, tid }) =>
        change({ thread: tid, process_id: roster.processes.length > 1 && process_id }),
      onPiece(piece, at) {
        if (piece.count === 1) adjust({ zone_id: piece.zone_id, ...rangeParams(drawn.range) });
        else change(rangeParams(rangeOfCrowd(piece, drawn.range, at)));
      },
    });
    fill(
      bar,
      zoom('Zoom in', 0.4),
      zoom('Zoom out', 2.5),
      button('Whole capture', () => change({ from_ns: null, to_ns: null, zone_id: null })),
      element('b', {}, duration(shown.to_ns - shown.from_ns)),
      link(beside('zones', { ...shown, gpu: params.gpu }), 'Statistics of this range'),
      ...timelines.flatMap((reply) => lanePager(reply, params)),
      ...omissions(scene, params),
      ...legend(scene),
    );
    fill(detail, ...(zone ? zoneDetail(zone, shown) : []));
    const chosen = drawScene(drawing, scene);
    if (chosen && revealed !== zone.zone_id) drawing.reveal(chosen);
    revealed = zone?.zone_id;

    // Plots may take longer, so they follow.
    const range = { ...only(params, FILTERS), ...shown };
    const { plots, more } = isOn(params.no_plots)
      ? { plots: [], more: 0 }
      : await plotsInRange(context, range, PLOTS, drawing.width);
    scene.plots = plots;
    drawScene(drawing, scene);
    fill(
      under,
      more > 0 && link(beside('plots', shown), `${more} more plots`),
      note('Ctrl+scroll or + and − zoom. Drag or Shift+arrows move. Click a zone for its details.'),
    );
  };
}

/** @type {import("./views.js").View} */
export const timeline = {
  title: 'Timeline',
  options: () => ({
    path: {
      type: 'boolean',
      label: 'critical path',
      description: 'Of the chosen zone, else of a frame',
    },
    gpu: { label: 'only GPU queues' },
    no_plots: { type: 'boolean' },
  }),
  open,
};
