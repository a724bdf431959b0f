// The findings of the overview tool, each linked to the view that shows more.
import { address } from './api.js';
import { element, facts, fill, heading, link, note } from './dom.js';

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

/** @type {import("./api.js").View} */
export function overview({ root, instance, call }) {
  return async () => {
    const reply = await call('overview');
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
    fill(
      root,
      facts({ program: reply.program, duration_ns: reply.duration_ns, ...reply.counts }),
      ...findings,
      reply.lacks?.length > 0 &&
        note(`This capture has no ${reply.lacks.map(heading).join(', ')}.`),
    );
  };
}
