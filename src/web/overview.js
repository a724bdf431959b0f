// The findings of the overview tool, each linked to the view that shows more.
import { address, exactly, FILTERS, without } from './address.js';
import { tools } from './api.js';
import { controls, element, fill, finding, link, note } from './dom.js';
import { forPeople, remarks } from './notices.js';
import { processName } from './roster.js';
import { facts, PAGE_ROWS, section } from './tables.js';
import { heading } from './units.js';

/** @typedef {import("./api.js").Reply} Reply */

const ANY_OF = new Intl.ListFormat('en', { type: 'disjunction' });

/** @param {Reply} found */
function findingOf({ problem, kind, summary, next, reason, callstack, source }) {
  const view = next && tools.get(next.tool)?.view;
  const quoted = kind === 'crash' ? [reason ?? '', ...(callstack ?? [])].join('\n') : source;
  return finding(
    problem,
    element('b', {}, heading(kind)),
    `${summary} `,
    view &&
      link(
        address(
          next.arguments.instance_id,
          view,
          without(next.arguments, ['instance_id', 'limit']),
        ),
        'Show',
      ),
    quoted && element('pre', {}, quoted),
  );
}

/** @param {Reply} member */
const toMember = ({ process_id }) =>
  link(exactly('overview', { process_id }), processName(process_id));

/** @type {import("./views.js").View} */
export const overview = {
  title: 'Overview',
  open:
    (root) =>
    async ({ instance, params, list, call }) => {
      const listed = list.instances.findLast((/** @type {Reply} */ row) => row.id === instance);
      const reply = await call('overview');
      const members =
        listed?.kind === 'group' ? await call('list_members', { limit: PAGE_ROWS }) : undefined;
      const warnings = [reply.warning, listed?.end_detail, listed?.recording_problem].filter(
        Boolean,
      );
      const counts = Object.entries(reply.counts ?? {}).map(
        ([name, count]) => /** @type {[string, number]} */ ([heading(name), count]),
      );
      fill(
        root,
        ...warnings.map((text) => finding(true, element('b', {}, 'warning'), forPeople(text))),
        facts(['program', reply.program], ['duration', reply.duration_ns, 'ns'], ...counts),
        FILTERS.some((name) => params[name]) &&
          controls(note('The filters apply to the findings, not to these counts.')),
        remarks(reply),
        ...reply.findings.map(findingOf),
        reply.lacks?.length > 0 &&
          note(
            `This capture has no ${ANY_OF.format(reply.lacks.map((/** @type {string} */ name) => heading(name)))}.`,
          ),
        section('Processes', members, {
          paged: PAGE_ROWS,
          omit: ['program'],
          cells: { process_id: toMember },
        }),
      );
    },
};
