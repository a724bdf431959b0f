// The findings of the overview tool, each linked to the view that shows more.
import { address, NO_FILTERS } from './api.js';
import { controls, element, facts, fill, heading, link, note, section } from './dom.js';

const ANY_OF = new Intl.ListFormat('en', { type: 'disjunction' });

/** @type {Record<string, string>} */
const VIEW_OF_TOOL = {
  explain_frame: 'frames',
  frame_stats: 'frames',
  zone_stats: 'zones',
  zone_detail: 'timeline',
  call_tree: 'flame',
  memory_report: 'memory',
  lock_report: 'locks',
  messages: 'messages',
  query: 'sql',
};

/**
 * @param {string} instance
 * @param {{tool: string, arguments: import("./api.js").Args}} next
 */
function wayOn(instance, next) {
  const view = VIEW_OF_TOOL[next.tool];
  if (!view) return note(`More from the ${next.tool} tool.`);
  return link(address(instance, view, { ...next.arguments, instance_id: null }), 'Show');
}

/** @param {import("./api.js").Context} context */
async function memberTable({ instance, call }) {
  return section('Processes', await call('list_members', { ...NO_FILTERS, limit: 200 }), [
    'process_id',
    {
      title: 'program',
      cell: ({ process_id, program }) =>
        link(address(instance, 'overview', { process_id }), program ?? 'unnamed'),
    },
    ...['pid', 'host', 'end_reason', 'exit_code'],
    { title: 'aligned by', cell: (member) => member.method },
    ...['offset_ns', 'error_ns', 'problem'],
  ]);
}

/** @type {import("./api.js").View} */
export function overview(context) {
  const { root, instance, params, call } = context;
  return async () => {
    const reply = await call('overview');
    const members = context.listed?.kind === 'group' ? await memberTable(context) : [];
    const findings = reply.findings.map((/** @type {import("./api.js").Reply} */ finding) =>
      element(
        'div',
        { className: finding.problem ? 'finding problem' : 'finding' },
        element('b', {}, heading(finding.kind)),
        `${finding.summary} `,
        finding.next && wayOn(instance, finding.next),
        finding.kind === 'crash' &&
          element('pre', {}, [finding.reason ?? '', ...(finding.callstack ?? [])].join('\n')),
      ),
    );
    const isFiltered = Object.keys(NO_FILTERS).some((name) => params[name]);
    fill(
      root,
      facts({ program: reply.program, duration_ns: reply.duration_ns, ...reply.counts }),
      isFiltered && controls(note('The filter applies to the findings, not to these counts.')),
      ...findings,
      reply.lacks?.length > 0 &&
        note(`This capture has no ${ANY_OF.format(reply.lacks.map(heading))}.`),
      ...members,
    );
  };
}
