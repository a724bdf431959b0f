// The call tree as a flame graph, roots at the top. A click widens a node to the whole canvas.
import { address, records } from './api.js';
import { colourOf, Drawing, ROW } from './canvas.js';
import { checkbox, chooser, controls, duration, element, fill, note } from './dom.js';

/** @typedef {{name: string, depth: number, start: number, total: number, self: number}} Node */

/**
 * Rows come parents first. A node starts where its parent does, or where its sibling ends.
 * @param {import("./api.js").Reply} tree
 * @returns {Node[]}
 */
function layOut(tree) {
  const [total, self] = 'total_ns' in tree ? ['total_ns', 'self_ns'] : ['samples', 'self_samples'];
  const starts = [0];
  return records(tree).map((row) => {
    const start = starts[row.depth];
    starts[row.depth] += row[total];
    starts[row.depth + 1] = start;
    return { name: row.name, depth: row.depth + 1, start, total: row[total], self: row[self] };
  });
}

/** @type {import("./api.js").View} */
export function flame({ root, instance, params, call }) {
  const drawing = new Drawing('Flame graph');
  const bar = element('div');
  fill(root, bar, drawing.canvas);
  /** @type {Node | undefined} */
  let focus;

  /** @type {(all: Node, nodes: Node[], amount: (value: number) => string) => void} */
  function paint(all, nodes, amount) {
    const { name, depth } = focus ?? all;
    const near = (/** @type {Node} */ node) => Math.abs(node.start - (focus ?? all).start);
    const same = nodes.filter((node) => node.name === name && node.depth === depth);
    const { start, total } = same.sort((a, b) => near(a) - near(b))[0] ?? all;
    const x = (/** @type {number} */ at) => ((at - start) / (total || 1)) * drawing.width;
    if (!all.total) return drawing.clear(0);
    drawing.clear((Math.max(0, ...nodes.map((node) => node.depth)) + 1) * ROW);
    for (const node of [all, ...nodes]) {
      if (node.start >= start + total || node.start + node.total <= start) continue;
      const share = ((100 * node.total) / all.total).toFixed(1);
      const fill = node === all ? '#aab3c0' : colourOf(node.name);
      drawing.box(x(node.start), x(node.start + node.total), node.depth * ROW, fill, node.name, {
        describe: () =>
          `${node.name}\n${amount(node.total)} (${share}%), self ${amount(node.self)}`,
        choose() {
          focus = node;
          paint(all, nodes, amount);
        },
      });
    }
  }

  return async () => {
    const { source, direction, keep_profiler } = params;
    const size = { limit: 4000, min_percent: 0.02 };
    const tree = await call('call_tree', { source, direction, keep_profiler, ...size });
    /** @type {(name: string) => (value: string | boolean) => void} */
    const change = (name) => (value) => {
      location.hash = address(instance, 'flame', { ...params, [name]: value || null });
    };
    const pruned = tree.pruned || tree.truncated ? ' The smallest nodes are left out.' : '';
    fill(
      bar,
      controls(
        chooser('Source', ['zones', 'samples'], tree.source, change('source')),
        chooser('Direction', ['top_down', 'bottom_up'], tree.direction, change('direction')),
        tree.source === 'samples' &&
          checkbox("Tracy's own code", Boolean(keep_profiler), change('keep_profiler')),
        tree.rows.length > 0 && note(`Click a node to widen it.${pruned}`),
      ),
      tree.note && controls(note(`Note: ${tree.note}.`)),
    );
    const isTime = 'total_ns' in tree;
    const total = isTime ? tree.total_ns : tree.samples;
    const all = { name: 'all', depth: 0, start: 0, total, self: 0 };
    paint(all, layOut(tree), isTime ? duration : (count) => `${count} samples`);
  };
}
