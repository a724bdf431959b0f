// What changed against a base, as the verdicts of the compare tool and a differential flame graph.
import { address, beside, FILTERS, only } from './address.js';
import { records } from './api.js';
import { Drawing } from './canvas.js';
import { controls, element, fill, finding, link, note } from './dom.js';
import { amountOf, drawFlame, layOut, TREE_SIZE } from './flame.js';
import { remarks } from './notices.js';
import { facts, PAGE_ROWS, section, sectionIfAny } from './tables.js';
import { figure, heading, plain, wholeStart } from './units.js';

/** @typedef {import("./api.js").Reply} Reply */
/** @typedef {import("./views.js").Context} Context */

const BASES = ['base_instance_id', 'base_project', 'base_process_id', 'base_from_ns', 'base_to_ns'];
const SUBJECTS = ['zones', 'gpu_zones', 'functions', 'frames', 'memory'];

/** @param {Reply} row */
const verdict = ({ verdict }) => element('span', { className: verdict }, verdict);

/** @param {Reply} reply */
function summary(reply) {
  const counts = SUBJECTS.filter((subject) => reply[subject]).map((subject) => {
    const some = Object.entries(reply[subject]).filter(([, count]) => count > 0);
    return `${heading(subject)}: ${some.map(([name, count]) => `${count} ${name}`).join(', ')}`;
  });
  return [
    finding(reply.regressed, element('b', {}, heading(reply.verdict)), counts.join('; ')),
    facts(
      ['clock', reply.clock],
      ['threshold', reply.threshold_percent, 'percent'],
      ['base runs', reply.base.runs],
      ['new runs', reply.new.runs],
      ['base self time', reply.base_self_ns, 'ns'],
      ['new self time', reply.new_self_ns, 'ns'],
      [`work ratio${reply.work_unit ? ` (${reply.work_unit})` : ''}`, reply.work_ratio],
    ),
    remarks(reply),
  ];
}

/**
 * Colours each call path by how its own time changed: strongly where the comparison bears that out.
 * @param {Reply} reply of compare
 * @param {Reply} tree of the new side
 * @param {Reply | undefined} base its tree, which archived runs do not have
 * @returns {Parameters<typeof drawFlame>[3]}
 */
function marker(reply, tree, base) {
  const subject = tree.source === 'samples' ? 'functions' : 'zones';
  const changes = [
    ...records(reply).map((row) => ({ subject: reply.subject, ...row })),
    ...records(reply.others),
  ];
  const scale = ((reply.work_ratio ?? 1) * reply.new.runs) / reply.base.runs;
  /** @param {Reply} side */
  function selfByPath(side) {
    const sums = new Map();
    for (const { path, self } of layOut(side)) sums.set(path, (sums.get(path) ?? 0) + self);
    return sums;
  }
  const [before, after] = [base && selfByPath(base), selfByPath(tree)];
  const judged = changes.filter(
    (/** @type {Reply} */ row) =>
      row.subject === subject && ['slower', 'faster'].includes(row.verdict),
  );
  return ({ name, path }) => {
    /** @type {Reply | undefined} */
    const row = judged.find((/** @type {Reply} */ row) => row.name === name);
    const now = after.get(path);
    const was = before
      ? scale * (before.get(path) ?? 0)
      : now / (1 + (row?.change_percent ?? 0) / 100);
    const isProven = now !== was && row?.verdict === (now > was ? 'slower' : 'faster');
    const share = Math.abs(now - was) / Math.max(now, was, 1);
    const tint = isProven ? 0.4 + 0.6 * share : 0.15 * share;
    const past = !before
      ? ''
      : before.has(path)
        ? `self was ${amountOf(tree)(was)}`
        : 'not among the base’s call paths';
    return {
      fill: `hsl(${now > was ? 4 : 215} ${Math.min(90, 600 * tint)}% ${88 - 26 * tint}%)`,
      remark: [past, isProven && `${row?.verdict}: ${plain(row?.change_percent)}% overall`]
        .filter(Boolean)
        .join('; '),
    };
  };
}

/** @type {(context: Context, reply: Reply) => Promise<[Reply, Reply | undefined]>} */
async function fetchTrees({ instance, params, callWith }, reply) {
  const by = [params.group_by ?? []].flat();
  const source = reply.subject === 'functions' ? 'samples' : 'zones';
  const args = {
    ...TREE_SIZE,
    ...only(params, FILTERS),
    source,
    group_by: source === 'zones' && by.includes('name') ? 'name' : null,
  };
  const base = {
    instance_id: params.base_instance_id ?? instance,
    process_id: params.base_process_id ?? params.process_id,
    from_ns: params.base_from_ns,
    to_ns: params.base_to_ns,
  };
  return Promise.all([
    callWith('call_tree', args),
    params.base_project ? undefined : callWith('call_tree', { ...args, ...base }),
  ]);
}

/** @param {HTMLElement} root */
function open(root) {
  const drawing = new Drawing('Differential flame graph');
  const [above, below] = [element('div'), element('div')];
  root.append(above, drawing.element, below);

  return async (/** @type {Context} */ context) => {
    const { instance, params, call } = context;
    if (!BASES.some((name) => params[name])) {
      drawing.clear(0);
      fill(below);
      return fill(
        above,
        note(
          'Choose a base: an earlier run, a project’s archived runs, or under More another process or range of this one.',
        ),
      );
    }
    const reply = await call('compare', { limit: PAGE_ROWS });
    const first = params.offset ? await call('compare', { limit: PAGE_ROWS, offset: null }) : reply;
    const [tree, base] = await fetchTrees(context, reply);
    fill(above, ...summary(reply));
    drawFlame(drawing, tree, params.node, marker(first, tree, base));
    /** @type {(name: string) => (row: Reply) => import("./dom.js").Child} */
    const inOwnUnit = (name) => (row) => figure(row[name], row.unit);
    /** @param {Reply} row */
    const name = ({ name }) =>
      reply.subject === 'zones' ? link(beside('calls', { name: wholeStart(name) }), name) : name;
    const swapped = { ...params, base_instance_id: instance, node: null, offset: null };
    const isPlain = BASES.every((base) => !params[base] === (base !== 'base_instance_id'));
    fill(
      below,
      controls(
        tree.rows.length > 0 &&
          note('Widths are the new side’s. Red is slower, blue faster, and pale not proven.'),
        isPlain && link(address(params.base_instance_id, 'compare', swapped), 'Swap the sides'),
      ),
      section(
        heading(reply.subject ?? '').replace(/^./, (letter) => letter.toUpperCase()),
        reply,
        { paged: PAGE_ROWS, cells: { verdict, name } },
      ),
      sectionIfAny('Other changes', reply.others, {
        omit: ['unit'],
        cells: { verdict, base: inOwnUnit('base'), new: inOwnUnit('new') },
      }),
    );
  };
}

/** @type {import("./views.js").View} */
export const compare = {
  title: 'Compare',
  options: (list) => ({
    base_instance_id: {
      enum: list.instances.map((/** @type {Reply} */ row) => row.id),
      keepsNames: true,
      unset: 'none',
    },
    base_project: {},
    clock: {},
    threshold_percent: {},
  }),
  open,
};
