// The critical path of a frame or zone, over the threads that it leads through, and as a table.
import { exactly, go, only } from './address.js';
import { records } from './api.js';
import { Drawing } from './canvas.js';
import { controls, element, fill, link, note } from './dom.js';
import { drawScene, legend } from './lanes.js';
import { forPeople } from './notices.js';
import { chosenProcesses } from './roster.js';
import { facts, PAGE_ROWS, section, stateFacts } from './tables.js';

/** @typedef {import("./api.js").Reply} Reply */
/** @typedef {import("./views.js").Context} Context */

const DRAWN_STEPS = 20000;
const DRAWN_THREADS = 12;

/** @type {(context: Context, start: Reply) => Promise<Reply[]>} */
export const pathSteps = async ({ callWith }, start) =>
  records(await callWith('critical_path', { ...start, sort: 'time', limit: DRAWN_STEPS }));

/**
 * What the range stands for: the longest frame that begins in it, else the frame around it.
 * @type {(context: Context, process_id: unknown) => Promise<Reply>}
 */
async function frameInRange({ params, call }, process_id) {
  const stats = await call('frame_stats', { process_id, limit: 1, offset: null });
  const [longest] = records(stats);
  return longest
    ? { frame: longest.frame, process_id: stats.process_id }
    : { at_ns: params.from_ns ?? params.to_ns };
}

/** @param {HTMLElement} root */
function open(root) {
  const drawing = new Drawing('Critical path');
  const [summary, under, steps] = [element('div'), controls(), element('div')];
  root.append(summary, drawing.element, under, steps);

  return async (/** @type {Context} */ context) => {
    const { params, call, callWith } = context;
    const isChosen = params.zone_id || params.frame || params.at_ns;
    const hasRange = params.from_ns || params.to_ns;
    const [process_id] = chosenProcesses(params);
    const start = params.zone_id
      ? only(params, ['zone_id'])
      : {
          ...only(params, ['frame', 'at_ns', 'frame_set', 'thread']),
          process_id,
          ...(hasRange && !isChosen && (await frameInRange(context, process_id))),
        };
    const reply = await call('critical_path', {
      ...(params.zone_id && { thread: null, frame: null, at_ns: null }),
      ...start,
      limit: PAGE_ROWS,
    });
    const path = await pathSteps(context, { ...start, at_ns: null, frame: reply.frame });
    const range = { from: reply.ts, to: reply.ts + Math.max(reply.dur, 1) };
    const shown = { from_ns: range.from, to_ns: range.to };
    const threads = [
      ...new Map(path.map((step) => [`${step.process_id} ${step.tid}`, step])).values(),
    ];
    const pixels = Math.ceil(drawing.width / 2);
    const timelines = await Promise.all(
      threads.slice(0, DRAWN_THREADS).map(({ process_id, tid }) =>
        callWith('timeline', {
          ...shown,
          process_id,
          thread: String(tid),
          pixels,
          states: true,
          limit: 100000,
        }),
      ),
    );
    /** @type {import("./lanes.js").Scene} */
    const scene = {
      ...{ range, timelines, path, plots: [] },
      onPiece: ({ count, zone_id }) =>
        go(exactly('timeline', { ...shown, zone_id: count === 1 && zone_id })),
    };
    fill(
      summary,
      facts(
        ['frame', reply.frame, 'id'],
        [reply.thread_is_a_guess ? 'thread (a guess)' : 'thread', reply.thread],
        ['start', reply.ts, 'ts'],
        ['duration', reply.dur, 'ns'],
        ...stateFacts(reply),
        ['on other threads', reply.other_threads_ns, 'ns'],
      ),
      hasRange &&
        note(
          isChosen
            ? 'The chosen frame or zone goes before the range.'
            : 'This is the longest frame in the range.',
        ),
      reply.follows &&
        element('p', {}, note(`This follows ${reply.follows}. ${forPeople(reply.because)}`)),
    );
    drawScene(drawing, scene);
    const chosen = only(reply, ['zone_id', 'frame', 'frame_set']);
    fill(
      under,
      link(
        exactly('timeline', { ...only(start, ['process_id']), ...chosen, ...shown, path: true }),
        'Show on the timeline',
      ),
      ...legend(scene),
      (threads.length > DRAWN_THREADS || path.length === DRAWN_STEPS) &&
        note('Only the first part is drawn; the table has all.'),
    );
    fill(
      steps,
      section('', reply, { paged: PAGE_ROWS, omit: ['zone_id'], cells: { name: stepName } }),
    );
  };
}

/** @param {Reply} step */
const stepName = ({ name, zone_id }) =>
  zone_id === null ? note(name) : link(exactly('timeline', { zone_id }), name);

/** @type {import("./views.js").View} */
export const path = {
  title: 'Critical path',
  options: () => ({ frame: {}, zone_id: {}, sort: {} }),
  open,
};
