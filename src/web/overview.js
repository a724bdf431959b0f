// The findings of the overview tool, each linked to the view that shows more.
import { address, exactly, FILTERS, without } from './address.js';
import { tools } from './api.js';
import { controls, element, fill, finding, link, note } from './dom.js';
import { savedFiles } from './home.js';
import { forPeople, remarks, withoutAdvice } from './notices.js';
import { roster } from './roster.js';
import { facts, PAGE_ROWS, processCell, section, sourcePlace } from './tables.js';
import { heading } from './units.js';

/** @typedef {import("./api.js").Reply} Reply */

/** The members of an instance's entry that tell of trouble. */
const WARNINGS = ['end_detail', 'recording_problem', 'trigger_warning', 'latest_problem'];
/** A file was aligned before it was saved, and is the same for all its processes. */
const ONLY_IN_GROUPS = ['state', 'method', 'offset_ns', 'error_ns', 'group_error_ns', 'path'];

const ANY_OF = new Intl.ListFormat('en', { type: 'disjunction' });

/** @param {Reply} found */
function findingOf({ problem, kind, summary, next, reason, callstack, source }) {
  const view = next && tools.get(next.tool)?.view;
  const quoted = kind === 'crash' ? [reason ?? '', ...(callstack ?? [])].join('\n') : source;
  return finding(
    problem,
    element('b', {}, heading(kind)),
    `${withoutAdvice(summary)} `,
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
  link(exactly('overview', { process_id }), processCell(process_id));

/** @type {import("./views.js").View} */
export const overview = {
  title: 'Overview',
  open:
    (root) =>
    async ({ instance, params, list, call }) => {
      const listed = list.instances.findLast((/** @type {Reply} */ row) => row.id === instance);
      const reply = await call('overview');
      const hasMembers = listed?.kind === 'group' || roster.processes.length > 1;
      const members = hasMembers ? await call('list_members', { limit: PAGE_ROWS }) : undefined;
      const alone = (!hasMembers && roster.processes[0]) || {};
      const warnings = [reply.warning, ...WARNINGS.map((name) => listed?.[name])].filter(Boolean);
      const counts = Object.entries(reply.counts ?? {}).map(
        ([name, count]) => /** @type {[string, number]} */ ([heading(name), count]),
      );
      fill(
        root,
        ...warnings.map((text) => finding(true, element('b', {}, 'warning'), forPeople(text))),
        facts(
          ['program', reply.program],
          ['host', alone.host],
          ['label', alone.label],
          ['command', alone.command],
          ['duration', reply.duration_ns, 'ns'],
          ...counts,
        ),
        FILTERS.some((name) => params[name]) &&
          controls(note('The filters apply to the findings, not to these counts.')),
        remarks(reply),
        ...reply.findings.map(findingOf),
        reply.lacks?.length > 0 &&
          note(
            `This capture has no ${ANY_OF.format(reply.lacks.map((/** @type {string} */ name) => heading(name)))}.`,
          ),
        listed?.saves && savedFiles(listed),
        section('Processes', members, {
          paged: PAGE_ROWS,
          omit: ['program', ...(listed?.kind === 'group' ? [] : ONLY_IN_GROUPS)],
          cells: { process_id: toMember, path: ({ path }) => path && sourcePlace(path) },
        }),
      );
    },
};
