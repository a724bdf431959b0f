// The plots and memory pools with their extremes, and their values over time.
import { changed, FILTERS, only } from './address.js';
import { records } from './api.js';
import { Drawing } from './canvas.js';
import { element, fill, link, note } from './dom.js';
import { drawScene } from './lanes.js';
import { remarks } from './notices.js';
import { chosenProcesses, roster } from './roster.js';
import { PAGE_ROWS, section } from './tables.js';

/** @typedef {import("./api.js").Reply} Reply */
/** @typedef {import("./views.js").Context} Context */

const DRAWN = 12;

/**
 * The points of the first plots in a list that have any, and how many more there are.
 * @type {(context: Context, list: Reply, filters: Reply, most: number, width: number) =>
 *         Promise<{plots: Reply[], more: number}>}
 */
async function pointsOf({ callWith }, list, filters, most, width) {
  const all = records(list).filter(({ count }) => count > 0);
  const size = { points: Math.max(Math.ceil(width), 2), limit: 100000 };
  const replies = await Promise.all(
    all
      .slice(0, most)
      .map(({ name, process_id }) => callWith('plots', { ...filters, name, process_id, ...size })),
  );
  // Two plots of one name cannot be asked for apart.
  const plots = replies.filter((reply) => reply.plot);
  return { plots, more: all.length - plots.length };
}

/** @type {(context: Context, filters: Reply, most: number, width: number) => ReturnType<pointsOf>} */
export const plotsInRange = async (context, filters, most, width) =>
  pointsOf(
    context,
    await context.callWith('plots', { ...filters, limit: PAGE_ROWS }),
    filters,
    most,
    width,
  );

/** @param {HTMLElement} root */
function open(root) {
  const drawing = new Drawing('Plots');
  const summary = element('div');
  root.append(summary, drawing.element);

  return async (/** @type {Context} */ context) => {
    const { params, call } = context;
    const chosen = chosenProcesses(params);
    const process_id = chosen.length === 1 ? chosen[0] : null;
    const reply = await call('plots', { process_id, limit: PAGE_ROWS });
    const list = reply.plot ?? reply;
    const { plots } = await pointsOf(context, list, only(params, FILTERS), DRAWN, drawing.width);
    /** @param {Reply} plot */
    const name = ({ name, process_id }) =>
      link(changed({ name, process_id: roster.processes.length > 1 && process_id }), name);
    const omit = [
      'first_ts',
      'last_ts',
      ...(records(list).some((plot) => plot.not_finite) ? [] : ['not_finite']),
    ];
    fill(
      summary,
      params.thread && note('Plots belong to processes, so a thread stands for its process.'),
      remarks(reply),
      section('', list, { paged: !reply.plot && PAGE_ROWS, omit, cells: { name } }),
    );
    const drawn = plots.map((plot) => records(plot.plot)[0]);
    const from = Number(params.from_ns ?? Math.min(...drawn.map((plot) => plot.first_ts)));
    const to = Number(params.to_ns ?? Math.max(...drawn.map((plot) => plot.last_ts)) + 1);
    if (plots.length) drawScene(drawing, { range: { from, to }, timelines: [], plots });
    else drawing.clear(0);
  };
}

/** @type {import("./views.js").View} */
export const plots = { title: 'Plots', options: () => ({ name: {} }), open };
