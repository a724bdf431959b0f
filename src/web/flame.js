// The call tree as a flame graph, roots at the top. A click widens a node to the whole canvas.
import { adjust, beside } from './address.js';
import { records } from './api.js';
import { colourOf, Drawing, GREY, ROW } from './canvas.js';
import { controls, element, fill, link, note } from './dom.js';
import { remarks } from './notices.js';
import { facts, section } from './tables.js';
import { duration, plain, wholeStart } from './units.js';

/** @typedef {import("./api.js").Reply} Reply */

/**
 * @typedef {object} Node
 * @property {string} name
 * @property {string} path a hash of its name and its ancestors', which another run shares
 * @property {string} key the same with their locations, which tells it from every other node
 * @property {number} depth
 * @property {number} start
 * @property {number} total
 * @property {number} [self] which a bottom-up tree does not have
 * @property {string} [location]
 */

export const TREE_SIZE = { limit: 4000, min_percent: 0.02 };
const LISTED_NODES = 80;

/** @type {(seed: string, text: string) => string} */
function hash(seed, text) {
  let [a, b] = [0x811c9dc5, 5381];
  for (const character of `${seed}/${text}`) {
    a = Math.imul(a ^ character.charCodeAt(0), 0x01000193);
    b = Math.imul(b, 33) ^ character.charCodeAt(0);
  }
  return (a >>> 0).toString(36) + (b >>> 0).toString(36);
}

/**
 * Rows come parents first. A node starts where its parent does, or where its sibling ends. The
 * first node stands for the whole tree.
 * @param {Reply} tree
 * @returns {Node[]}
 */
export function layOut(tree) {
  const [total, self] = 'total_ns' in tree ? ['total_ns', 'self_ns'] : ['samples', 'self_samples'];
  const all = { name: 'all', path: '', key: '', depth: 0, start: 0, total: tree[total] };
  const [starts, parents] = [[0], [all]];
  const nodes = records(tree).map((row) => {
    const { name, depth, location } = row;
    const start = starts[depth];
    starts[depth] += row[total];
    starts[depth + 1] = start;
    const [path, key] = [
      hash(parents[depth].path, name),
      hash(parents[depth].key, name + location),
    ];
    const node = {
      name,
      location,
      path,
      key,
      depth: depth + 1,
      start,
      total: row[total],
      self: row[self],
    };
    return (parents[depth + 1] = node);
  });
  return [all, ...nodes];
}

/** @type {(tree: Reply) => (weight: number) => string} */
export const amountOf = (tree) =>
  'total_ns' in tree ? duration : (count) => `${plain(Math.round(count))} samples`;

/**
 * @param {Drawing} drawing
 * @param {Reply} tree
 * @param {string | undefined} focus the key of the node that fills the width
 * @param {(node: Node) => {fill: string, remark?: string}} mark
 */
export function drawFlame(drawing, tree, focus, mark) {
  const [nodes, amount] = [layOut(tree), amountOf(tree)];
  const [all] = nodes;
  const { start, total } = nodes.find((node) => node.key === focus) ?? all;
  const shown = nodes.filter(
    (node) => node.start < start + total && node.start + node.total > start,
  );
  const x = (/** @type {number} */ at) => ((at - start) / total) * drawing.width;
  drawing.clear((Math.max(-1, ...shown.map((node) => node.depth)) + 1) * ROW);
  for (const node of shown) {
    const { fill, remark } = node === all ? { fill: GREY, remark: '' } : mark(node);
    const share = ((100 * node.total) / all.total).toFixed(1);
    const cost = `${amount(node.total)} (${share}%)${node.self === undefined ? '' : `, self ${amount(node.self)}`}`;
    drawing.box(x(node.start), x(node.start + node.total), node.depth * ROW, fill, node.name, {
      describe: () => [node.name, cost, remark, node.location].filter(Boolean).join('\n'),
      choose: () => adjust({ node: node.key }),
    });
  }
}

/**
 * The heaviest nodes as a table. No node outweighs its parent, so they still form a tree.
 * @param {Reply} tree
 */
function heaviest(tree) {
  const weights = layOut(tree)
    .slice(1)
    .map((node, i) => ({ i, weight: node.total }));
  const kept = weights
    .sort((a, b) => b.weight - a.weight)
    .slice(0, LISTED_NODES)
    .sort((a, b) => a.i - b.i);
  /** @param {Reply} row */
  const name = ({ name, depth }) =>
    element(
      'span',
      {},
      note('· '.repeat(Math.min(depth, 24))),
      tree.source === 'samples' && !name.startsWith('[')
        ? link(beside('source', { function: wholeStart(name) }), name)
        : name,
    );
  return section(
    'The heaviest nodes',
    { ...tree, rows: kept.map(({ i }) => tree.rows[i]), truncated: false },
    { omit: ['depth', 'pruned_ns', 'pruned_samples'], cells: { name } },
  );
}

/** @type {import("./views.js").View} */
export const flame = {
  title: 'Flame graph',
  options: () => ({ source: {}, direction: {}, name: {}, keep_profiler: {} }),
  open(root) {
    const drawing = new Drawing('Flame graph');
    const [summary, below] = [element('div'), element('div')];
    root.append(summary, drawing.element, below);
    return async ({ params, call }) => {
      const tree = await call('call_tree', {
        ...TREE_SIZE,
        min_percent: params.min_percent ?? TREE_SIZE.min_percent,
      });
      const hidden = tree.hidden_profiler_samples || null;
      fill(
        summary,
        facts(
          ['total', tree.total_ns, 'ns'],
          ['samples', tree.samples],
          ["Tracy's own, left out", hidden],
        ),
        remarks(tree),
      );
      drawFlame(drawing, tree, params.node, (node) => ({ fill: colourOf(node.name) }));
      const hint = `Click a node to widen it.${tree.truncated ? ' The smallest nodes are left out.' : ''}`;
      fill(below, ...(tree.rows.length ? [controls(note(hint)), heaviest(tree)] : []));
    };
  },
};
