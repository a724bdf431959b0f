// Frame times as bars, each the worst frame of its stretch. A click explains that frame.
import { adjust, changed, exactly, only } from './address.js';
import { records } from './api.js';
import { colour, Drawing } from './canvas.js';
import { controls, element, fill, finding, link, note } from './dom.js';
import { remarks, withoutAdvice } from './notices.js';
import { chosenProcesses, processName, roster } from './roster.js';
import { facts, section, sectionIfAny, stateFacts } from './tables.js';
import { duration, figure } from './units.js';

/** @typedef {import("./api.js").Reply} Reply */

const HEIGHT = 200;
const TOP = 22;
const LONGEST_FRAMES = 10;
const CAUSES = 30;

/** @type {(drawing: Drawing, stats: Reply, chosen: number | undefined) => void} */
function drawBars(drawing, stats, chosen) {
  const bars = records(stats.series);
  drawing.clear(bars.length ? HEIGHT : 0);
  if (!bars.length) return;
  const width = drawing.width / bars.length;
  // A square root keeps ordinary frames visible beside a hitch.
  const top = (/** @type {number} */ ns) =>
    HEIGHT - (HEIGHT - TOP) * Math.sqrt(Math.max(ns, 0) / (stats.max_ns || 1));
  const [ordinary, hitch, highlight] = ['accent', 'bad', 'line'].map(colour);
  bars.forEach(({ frame, dur }, i) => {
    const fill = dur > stats.hitch_threshold_ns ? hitch : ordinary;
    if (frame === chosen) drawing.rectangle(i * width - 1, 0, width + 1, HEIGHT, highlight);
    drawing.rectangle(i * width, top(dur), Math.max(width - 1, 1), HEIGHT, fill);
    drawing.targets.push({
      ...{ x: i * width, y: 0, width, height: HEIGHT },
      describe: () => `Frame ${frame}: ${duration(dur)}`,
      choose: () => adjust({ frame, at_ns: null, offset: null }),
    });
  });
  let lastLine = -Infinity;
  for (const [name, ns] of Object.entries({ max: stats.max_ns, median: stats.p50_ns })) {
    if (top(ns) - lastLine < 16) continue;
    lastLine = top(ns);
    drawing.rectangle(0, lastLine, drawing.width, 0.5, colour('dim'));
    drawing.caption(`${name} ${duration(ns)}`, 0, lastLine - 9);
  }
}

/** @param {Reply} stats */
function setChooser(stats) {
  const sets = [stats, ...records(stats.other_sets)];
  const isGroup = roster.processes.length > 1;
  const links = sets
    .sort((a, b) => a.process_id - b.process_id || a.frame_set.localeCompare(b.frame_set))
    .map((set) => {
      const { frame_set, process_id } = set;
      const label = isGroup ? `${frame_set} of ${processName(process_id)}` : frame_set;
      const href = changed({
        frame_set,
        process_id: isGroup && process_id,
        frame: null,
        at_ns: null,
      });
      return element(
        'a',
        { href, className: 'choice', ariaCurrent: set === stats ? 'true' : null },
        label,
      );
    });
  const more =
    stats.other_sets?.truncated && note('and more: choose a process, or a set under More');
  return sets.length > 1 && controls(note('frame set'), ...links, more);
}

/** @type {(frame: Reply, isPaged: boolean) => import("./dom.js").Child[]} */
function explanation(frame, isPaged) {
  const range = { from_ns: frame.ts, to_ns: frame.ts + Math.max(frame.dur, 1) };
  const which = {
    ...only(frame, ['frame', 'frame_set']),
    process_id: roster.processes.length > 1 && frame.process_id,
  };
  return [
    finding(
      frame.is_hitch,
      `${withoutAdvice(frame.summary)} `,
      link(exactly('timeline', { ...which, ...range }), 'Show on the timeline'),
      ' · ',
      link(exactly('path', which), 'What it waited for'),
    ),
    facts(
      ['frame', frame.frame, 'id'],
      ['start', frame.ts, 'ts'],
      ['duration', frame.dur, 'ns'],
      ['thread', frame.thread],
      ['off a CPU', frame.off_cpu_ns, 'ns'],
      ...stateFacts(frame),
    ),
    remarks(frame),
    sectionIfAny('Zones against the typical frame', frame, { paged: isPaged && CAUSES }),
    sectionIfAny('GPU zones against the typical frame', frame.gpu),
    frame.gpu &&
      facts(
        ['GPU busy', frame.gpu.busy_ns, 'ns'],
        ['typically', frame.gpu.typical_busy_ns, 'ns'],
        ['CPU waiting for it', frame.gpu.cpu_wait_ns, 'ns'],
        ['typically', frame.gpu.typical_cpu_wait_ns, 'ns'],
        ['launched frames earlier', frame.gpu.launched_frames_earlier],
      ),
    sectionIfAny('Messages', frame.messages),
    sectionIfAny('Lock waits', frame.lock_waits),
  ];
}

/** @param {HTMLElement} root */
function open(root) {
  const drawing = new Drawing('Frame times');
  const [summary, detail] = [element('div'), element('div')];
  root.append(summary, drawing.element, detail);

  return async (/** @type {import("./views.js").Context} */ { params, call }) => {
    // `offset` moves through the causes of the frame that the address names, else through frames.
    const isChosen = Boolean(params.frame || params.at_ns);
    const points = Math.max(2, Math.floor(drawing.width / 3));
    const [process_id] = chosenProcesses(params);
    const stats = await call('frame_stats', {
      process_id,
      points,
      limit: LONGEST_FRAMES,
      offset: isChosen ? null : params.offset,
    });
    const longest = records(stats)[0];
    const which = isChosen
      ? { process_id }
      : longest && { frame: longest.frame, process_id: stats.process_id, offset: null };
    const frame = which && (await call('explain_frame', { ...which, limit: CAUSES }));
    fill(
      summary,
      stats.frame_set && setChooser(stats),
      facts(
        ['frames', stats.count],
        ...['mean', 'min', 'p50', 'p90', 'p99', 'max', 'total'].map(
          (name) => /** @type {[string, number, string]} */ ([name, stats[`${name}_ns`], 'ns']),
        ),
        ['hitches', stats.hitches],
        ['a hitch is above', stats.hitch_threshold_ns, 'ns'],
        ['budget', stats.budget_ns, 'ns'],
        ['over budget', stats.over_budget],
      ),
      remarks(stats),
    );
    drawBars(drawing, stats, frame?.frame);
    /** @param {Reply} row */
    const choice = ({ frame }) => link(changed({ frame, at_ns: null }), figure(frame, 'id'));
    fill(
      detail,
      controls(
        note(
          stats.count
            ? 'Click a frame to explain it. Heights are on a square-root scale.'
            : 'There are no frames to draw.',
        ),
      ),
      ...(frame ? explanation(frame, isChosen) : []),
      longest &&
        section(
          'The longest frames',
          { ...stats, truncated: stats.truncated && !isChosen },
          { paged: !isChosen && LONGEST_FRAMES, cells: { frame: choice } },
        ),
    );
  };
}

/** @type {import("./views.js").View} */
export const frames = { title: 'Frames', options: () => ({ frame: {}, budget_ms: {} }), open };
