// Draws a range of time: threads with their states and wakers, GPU queues, a critical path, plots.
import { records } from './api.js';
import { colour, colourOf, GREY, ROW } from './canvas.js';
import { element, note } from './dom.js';
import { processName, roster, threadName } from './roster.js';
import { duration, plain, readable } from './units.js';

/** @typedef {import("./api.js").Reply} Reply */
/** @typedef {import("./canvas.js").Drawing} Drawing */
/** @typedef {import("./canvas.js").Area} Area */
/** @typedef {{from: number, to: number}} Range */

/**
 * @typedef {object} Scene
 * @property {Range} range
 * @property {Reply[]} timelines replies of the timeline tool
 * @property {Reply[]} plots replies of the plots tool, each with one plot's points
 * @property {Reply[]} [path] the steps of a critical path, in order of time
 * @property {number} [zone] the id of the zone to outline
 * @property {(piece: Reply, ts: number) => void} [onPiece] for a zone or a crowd of them
 * @property {(lane: Reply) => void} [onThread]
 */

/** @typedef {{lane: Reply, pieces: Reply[], states: Reply[], end: number, top: number, zonesTop: number}} Lane */

const AXIS = 24;
const TITLE = 22;
const STATES = 9;
const PLOT = 56;
/** Arrows from wakers that lie closer than this, on average, would hide all else. */
const PIXELS_A_WAKER = 12;

/** @type {(drawing: Drawing, range: Range, ts: number) => number} */
const xOf = (drawing, { from, to }, ts) => ((ts - from) / (to - from)) * drawing.width;

/** @type {(drawing: Drawing, range: Range, height: number) => void} */
function drawAxis(drawing, range, height) {
  const rough = ((range.to - range.from) / drawing.width) * 95;
  const power = 10 ** Math.floor(Math.log10(Math.max(rough, 1)));
  const step = power * ([1, 2, 5].find((factor) => power * factor >= rough) ?? 10);
  const decimals = Math.min(9, Math.max(0, 9 - Math.floor(Math.log10(step))));
  const first = Math.ceil(range.from / step);
  for (let i = 0; i < (range.to - range.from) / step; i++) {
    const ts = (first + i) * step;
    drawing.rectangle(xOf(drawing, range, ts), 0, 1, height, colour('line'));
    drawing.text(
      `${(ts / 1e9).toFixed(decimals)} s`,
      xOf(drawing, range, ts) + 5,
      AXIS / 2,
      colour('dim'),
    );
  }
}

/** @type {(timelines: Reply[]) => {lanes: Lane[], height: number}} */
function layOut(timelines) {
  let height = AXIS;
  const lanes = timelines.flatMap((reply) => {
    const [pieces, states] = [records(reply), records(reply.states)];
    return records(reply.lanes).map((lane) => {
      const isOwn = (/** @type {Reply} */ row) => row.lane === lane.lane;
      const own = { pieces: pieces.filter(isOwn), states: states.filter(isOwn) };
      const top = height + TITLE;
      const zonesTop = top + (own.states.length ? STATES + 1 : 0);
      height =
        zonesTop + ROW * own.pieces.reduce((most, { depth }) => Math.max(most, depth + 1), 0) + 6;
      return { lane, ...own, end: reply.to_ns, top, zonesTop };
    });
  });
  return { lanes, height };
}

/** @type {(drawing: Drawing, y: number, title: string, target?: import("./canvas.js").Target) => void} */
function drawTitle(drawing, y, title, target) {
  drawing.rectangle(0, y, drawing.width, 1, colour('line'));
  const width = drawing.caption(title, 0, y + TITLE / 2);
  if (target) drawing.targets.push({ ...target, x: 0, y, width, height: TITLE - 4 });
}

/** @param {Reply} row */
const inProcess = (row) => (roster.processes.length > 1 ? `${processName(row.process_id)} › ` : '');

/** @param {Reply} span of a thread's states, or a step of a path */
const waitLines = ({ reason, call, woken_by, lock }) =>
  [
    reason && `reason: ${reason}`,
    call && `in ${call}`,
    lock && `holds ${lock}`,
    woken_by && `woken by ${woken_by}`,
  ].filter(Boolean);

/** @type {(drawing: Drawing, scene: Scene, lane: Lane) => Area | undefined} */
function drawLane(drawing, scene, { lane, pieces, states, end, top, zonesTop }) {
  const { range, onThread, onPiece } = scene;
  const x = (/** @type {number} */ ts) => xOf(drawing, range, ts);
  const isThread = 'tid' in lane;
  const name = isThread
    ? threadName({ name: lane.thread, tid: lane.tid })
    : `${/^GPU\b/.test(lane.queue) ? '' : 'GPU: '}${lane.queue ?? `queue ${lane.context_id}`}`;
  const title = inProcess(lane) + name;
  const narrows = isThread && onThread;
  drawTitle(drawing, top - TITLE, title, {
    describe: () => (narrows ? `${title}\nShow only this thread, in every view` : title),
    choose: narrows ? () => onThread(lane) : undefined,
  });
  /** @type {Record<string, string>} */
  const fills = {
    running: colour('running'),
    runnable: colour('runnable'),
    blocked: colour('blocked'),
  };
  for (const span of states) {
    const words = `${span.mixed ? 'mostly ' : ''}${span.state} for ${duration(span.dur)}`;
    drawing.bar(x(span.ts), x(span.ts + span.dur), top, STATES, fills[span.state], {
      describe: () => [words, ...waitLines(span)].join('\n'),
    });
  }
  let chosen;
  for (const piece of pieces) {
    const { ts, dur, count, depth } = piece;
    const label = count > 1 ? `${plain(count)} zones` : piece.name;
    const [left, right, y] = [x(ts), x(dur === null ? end : ts + dur), zonesTop + depth * ROW];
    drawing.box(left, right, y, count > 1 ? GREY : colourOf(label), label, {
      describe: () => `${label}\n${dur === null ? 'never ended' : duration(dur)}`,
      choose:
        onPiece &&
        ((at) => onPiece(piece, range.from + (at / drawing.width) * (range.to - range.from))),
    });
    if (count === 1 && piece.zone_id === scene.zone && right > 0 && left < drawing.width) {
      chosen = drawing.targets.at(-1);
    }
  }
  return chosen;
}

/** @type {(lanes: Lane[], process_id: number, tid: number) => Lane | undefined} */
const laneOf = (lanes, process_id, tid) =>
  lanes.find(({ lane }) => lane.tid === tid && lane.process_id === process_id);

/** @type {(drawing: Drawing, range: Range, lanes: Lane[]) => void} */
function drawWakers(drawing, range, lanes) {
  const arrows = lanes.flatMap(({ states, top }) =>
    states.flatMap(({ ts, dur, waker_tid, waker_process_id }) => {
      const waker = waker_tid !== null && laneOf(lanes, waker_process_id, waker_tid);
      const x = xOf(drawing, range, ts + dur);
      return waker && x >= 0 && x <= drawing.width
        ? { x, from: waker.top + STATES / 2, to: top + STATES / 2 }
        : [];
    }),
  );
  if (arrows.length * PIXELS_A_WAKER > drawing.width) return;
  const stroke = colour('dim');
  for (const { x, from, to } of arrows) {
    const back = from < to ? -5 : 5;
    drawing.rectangle(x - 2, from - 2, 4, 4, stroke);
    drawing.rectangle(x - 0.3, from, 0.6, to - from, stroke);
    drawing.line(
      [
        [x - 3, to + back],
        [x, to],
        [x + 3, to + back],
      ],
      stroke,
      1.5,
    );
  }
}

/** @type {(drawing: Drawing, range: Range, lanes: Lane[], path: Reply[]) => void} */
function drawPath(drawing, range, lanes, path) {
  const stroke = colour('path');
  let lastY;
  for (const step of path) {
    const lane = laneOf(lanes, step.process_id, step.tid);
    const [left, right] = [step.ts, step.ts + step.dur_ns].map((ts) => xOf(drawing, range, ts));
    const y = lane && lane.top - 3;
    if (y && lastY)
      drawing.line(
        [
          [left, lastY],
          [left, y],
        ],
        stroke,
        1.5,
      );
    lastY = y;
    if (!y) continue;
    const words = `${step.name ?? 'outside zones'}, ${step.state ?? 'state unknown'} for ${duration(step.dur_ns)}`;
    drawing.bar(left, right + 1, y - 2, 5, stroke, {
      describe: () => [`Critical path: ${words}`, ...waitLines(step)].join('\n'),
    });
  }
}

/** @type {(drawing: Drawing, range: Range, reply: Reply, y: number, height: number) => void} */
function drawPlot(drawing, range, reply, y, height) {
  const [plot] = records(reply.plot);
  const unit = plot.kind === 'memory' ? 'bytes' : null;
  const [low, high] = [plot.min, plot.max].map((value) => readable(value, unit));
  drawTitle(
    drawing,
    y,
    `${inProcess(plot)}${plot.name}: ${low === high ? low : `${low} to ${high}`}`,
  );
  const points = records(reply).filter(({ value }) => value !== null);
  const xs = points.map(({ ts }) => xOf(drawing, range, ts));
  const share = (/** @type {number} */ value) =>
    plot.max > plot.min ? (value - plot.min) / (plot.max - plot.min) : 0.5;
  const placed = points.map(({ value }, i) => [
    xs[i],
    y + TITLE + (height - 6) * (1 - share(value)),
  ]);
  const stroke = colour('accent');
  drawing.line(placed, stroke, 1.5);
  points.forEach(({ ts, value }, i) => {
    if (points.length * 8 < drawing.width)
      drawing.rectangle(xs[i] - 1.5, placed[i][1] - 1.5, 3, 3, stroke);
    const [left, right] = [(xs[i - 1] ?? xs[i] - 8) + xs[i], (xs[i + 1] ?? xs[i] + 8) + xs[i]];
    drawing.targets.push({
      ...{ x: left / 2, y: y + TITLE, width: (right - left) / 2, height },
      describe: () => `${plot.name}\n${readable(value, unit)} at ${readable(ts, 'ts')}`,
    });
  });
}

/**
 * Returns where the chosen zone lies, if it shows.
 * @type {(drawing: Drawing, scene: Scene) => Area | undefined}
 */
export function drawScene(drawing, scene) {
  const { range, plots } = scene;
  const { lanes, height } = layOut(scene.timelines);
  const plotHeight = lanes.length || plots.length > 1 ? PLOT : 4 * PLOT;
  const whole = height + plots.length * (TITLE + plotHeight);
  drawing.clear(whole > AXIS ? whole : 0);
  drawAxis(drawing, range, whole);
  const chosen = lanes.map((lane) => drawLane(drawing, scene, lane)).find(Boolean);
  drawWakers(drawing, range, lanes);
  drawPath(drawing, range, lanes, scene.path ?? []);
  plots.forEach((plot, i) =>
    drawPlot(drawing, range, plot, height + i * (TITLE + plotHeight), plotHeight),
  );
  if (chosen) {
    const { x, y, width, height } = chosen;
    Object.assign(drawing.pen, { strokeStyle: colour('text'), lineWidth: 2 }).strokeRect(
      x - 1,
      y - 1,
      width + 1,
      height + 1,
    );
  }
  return chosen;
}

/** @param {Scene} scene */
export function legend({ timelines, path }) {
  /** @type {(name: string, text?: string) => HTMLElement} */
  const key = (name, text = name) => note(element('i', { className: `key ${name}` }), text);
  const hasStates = timelines.some((reply) => reply.states?.rows.length);
  return [
    ...(hasStates
      ? [key('running'), key('runnable'), key('blocked'), note('↕ wakers, close up')]
      : []),
    path && key('path', 'critical path'),
  ];
}
