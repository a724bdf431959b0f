// The source around the hottest lines, with the share of the samples that each line has.
import { changed } from './address.js';
import { records } from './api.js';
import { element, fill, link, meter, note } from './dom.js';
import { remarks } from './notices.js';
import { facts, section, sectionIfAny, table } from './tables.js';
import { figure, wholeStart } from './units.js';

/** @typedef {import("./api.js").Reply} Reply */

const LINES = 50;
const AROUND = 4;

/**
 * @param {Reply[]} texts the file's lines, in any order and perhaps repeated
 * @param {Reply[]} hot its lines with samples. One inlined under two names has two.
 */
function listing(texts, hot) {
  const lines = [...new Map(texts.map((row) => [row.line, row])).values()].sort(
    (a, b) => a.line - b.line,
  );
  const rows = lines.flatMap((row, i) => {
    const own = hot.filter(({ line }) => line === row.line);
    const sum = (/** @type {string} */ name) => own.reduce((total, row) => total + row[name], 0);
    const cost = own.length > 0 && {
      percent: sum('percent'),
      count: sum('samples') + sum('callee_samples'),
    };
    const gap = i > 0 && lines[i - 1].line < row.line - 1;
    return [...(gap ? [{ source: note('⋯') }] : []), { ...row, ...cost }];
  });
  const made = table(rows, [
    {
      title: 'share',
      numeric: true,
      cell: ({ percent }) =>
        percent >= 0 && element('span', {}, figure(percent, 'percent'), ' ', meter(percent, 100)),
    },
    { title: 'samples', numeric: true, cell: ({ count }) => figure(count) },
    { title: 'line', numeric: true, cell: ({ line }) => note(figure(line, 'id')) },
    {
      title: '',
      cell: ({ source, percent }) =>
        element('code', { className: percent >= 1 ? 'hot' : '' }, source),
    },
  ]);
  made.classList.add('listing');
  return made;
}

/** @param {Reply} reply */
function listings(reply) {
  const [texts, hot] = [records(reply.listing), records(reply)];
  return [...new Set(texts.map(({ file }) => file))].map((file) => {
    const isOwn = (/** @type {Reply} */ row) => row.file === file;
    return element(
      'section',
      {},
      element('h2', {}, file),
      listing(texts.filter(isOwn), hot.filter(isOwn)),
    );
  });
}

/** @type {import("./views.js").View} */
export const source = {
  title: 'Source',
  options: () => ({ function: {}, zone: {}, disassembly: {} }),
  open:
    (root) =>
    async ({ call, params }) => {
      const reply = await call('hot_lines', { limit: LINES, around: params.around ?? AROUND });
      /** @param {Reply} row */
      const narrowed = (row) => link(changed({ function: wholeStart(row.function) }), row.function);
      const { disassembly } = reply;
      fill(
        root,
        facts(
          ['samples', reply.samples],
          ["Tracy's own, left out", reply.hidden_profiler_samples || null],
        ),
        remarks(reply),
        reply.newer_than_program && element('pre', {}, reply.newer_than_program.join('\n')),
        ...listings(reply),
        sectionIfAny('The hottest lines', reply, {
          paged: LINES,
          omit: ['source'],
          cells: { function: narrowed },
        }),
        disassembly && section(`The instructions of ${disassembly.function}`, disassembly),
        disassembly && remarks(disassembly),
      );
    },
};
