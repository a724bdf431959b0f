// Frame times as bars, each the worst frame of its stretch. A click explains that frame.
import { address, records } from './api.js';
import { colour, Drawing } from './canvas.js';
import { chooser, controls, duration, element, facts, fill, link, note, section } from './dom.js';
import { MESSAGE_COLUMNS } from './reports.js';

/** @typedef {import("./api.js").Reply} Reply */

const HEIGHT = 220;
const TOP = 22;

/**
 * @param {Drawing} drawing
 * @param {Reply} stats
 * @param {number} chosen
 * @param {(frame: number) => void} choose
 */
function drawBars(drawing, stats, chosen, choose) {
  const bars = stats.series ? records(stats.series) : [];
  const width = drawing.width / Math.max(bars.length, 1);
  // A square root keeps ordinary frames visible beside a hitch.
  const top = (/** @type {number} */ ns) =>
    HEIGHT - (HEIGHT - TOP) * Math.sqrt(Math.max(ns, 0) / (stats.max_ns || 1));
  const [ordinary, hitch, highlight] = ['accent', 'bad', 'line'].map(colour);
  drawing.clear(bars.length ? HEIGHT : 0);
  bars.forEach(({ frame, dur }, i) => {
    const fill = dur > stats.hitch_threshold_ns ? hitch : ordinary;
    if (frame === chosen) drawing.rectangle(i * width - 1, 0, width + 1, HEIGHT, highlight);
    drawing.rectangle(i * width, top(dur), Math.max(width - 1, 1), HEIGHT, fill);
    drawing.targets.push({
      ...{ x: i * width, y: 0, width, height: HEIGHT },
      describe: () => `Frame ${frame}: ${duration(dur)}`,
      choose: () => choose(frame),
    });
  });
  if (!bars.length) return;
  let lastLine = -Infinity;
  for (const [name, ns] of Object.entries({ max: stats.max_ns, median: stats.p50_ns })) {
    if (top(ns) - lastLine < 16) continue;
    lastLine = top(ns);
    drawing.rectangle(0, lastLine, drawing.width, 0.5, colour('dim'));
    const label = `${name} ${duration(ns)}`;
    const plate = drawing.pen.measureText(label).width + 12;
    drawing.rectangle(0, lastLine - 17, plate, 16, colour('panel'));
    drawing.text(label, 6, lastLine - 9, colour('text'));
  }
}

/**
 * @param {string} instance
 * @param {Reply} frame
 */
function explanation(instance, frame) {
  const range = { from_ns: frame.ts, to_ns: frame.ts + Math.max(frame.dur, 1) };
  /** @type {(title: string, part: any, columns: string[]) => HTMLElement[]} */
  const ifAny = (title, part, columns) => (part?.rows.length ? section(title, part, columns) : []);
  return [
    element(
      'p',
      { className: frame.is_hitch ? 'finding problem' : 'finding' },
      `${frame.summary} `,
      link(address(instance, 'timeline', range), 'Show on the timeline'),
    ),
    ...ifAny('Zones against the typical frame', frame, [
      ...['name', 'thread', 'excess_ns', 'self_ns', 'typical_self_ns'],
      ...['count', 'typical_count', 'text'],
    ]),
    ...ifAny('Messages', frame.messages, MESSAGE_COLUMNS),
    ...ifAny('Lock waits', frame.lock_waits, ['lock', 'waiter', 'holder', 'blocked_ns', 'count']),
  ];
}

/** @type {import("./api.js").View} */
export function frames({ root, instance, params, call, attempt }) {
  const [summary, detail] = [element('div'), element('div')];
  const drawing = new Drawing('Frame times');
  const hint = note('');
  fill(root, summary, drawing.canvas, controls(hint), detail);
  let chosen = Number(params.frame);
  let explained = false;

  /** @param {number} frame */
  async function explain(frame) {
    const args = {
      frame,
      frame_set: params.frame_set,
      limit: 10,
      from_ns: undefined,
      to_ns: undefined,
    };
    fill(detail, ...explanation(instance, await call('explain_frame', args)));
  }

  return async function draw() {
    const points = Math.max(2, Math.floor(drawing.width / 3));
    const stats = await call('frame_stats', {
      frame_set: params.frame_set,
      points,
      thread: undefined,
    });
    const others = stats.other_sets ? records(stats.other_sets) : [];
    const sets = [{ frame_set: stats.frame_set, process_id: stats.process_id }, ...others];
    const isGroup = sets.some((set) => set.process_id !== stats.process_id);
    const labels = sets.map(
      (set) => `${set.frame_set}${isGroup ? ` (process ${set.process_id})` : ''}`,
    );
    const { count, p50_ns, p90_ns, p99_ns, max_ns, hitches } = stats;
    fill(
      summary,
      others.length > 0 &&
        controls(
          chooser('Frame set', labels, labels[0], (label) => {
            const { frame_set, process_id } = sets[labels.indexOf(label)];
            location.hash = address(instance, 'frames', { frame_set, process_id });
          }),
        ),
      facts({ frames: count, p50_ns, p90_ns, p99_ns, max_ns, hitches }),
    );
    hint.textContent = count
      ? 'Click a frame to explain it. Heights are on a square-root scale.'
      : 'There are no frames to draw.';
    drawBars(drawing, stats, chosen, (frame) => {
      chosen = frame;
      history.replaceState(null, '', address(instance, 'frames', { ...params, frame }));
      attempt(() => Promise.all([explain(frame), draw()]));
    });
    if (!explained && stats.rows?.length) {
      explained = true;
      await explain(Number.isNaN(chosen) ? records(stats)[0].frame : chosen);
    }
  };
}
