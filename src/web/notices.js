// What the page tells a person: that it is at work, what went wrong, and the notes in replies.
import { changed, go, here } from './address.js';
import { argumentsOf, rememberToken, ToolError, tools } from './api.js';
import { button, byId, element, entry, fill, link, note } from './dom.js';

/** @typedef {import("./dom.js").Child} Child */

/** @type {Record<string, string>} what a person can do, where a message tells an agent */
const REMEDIES = {
  at_capacity: 'Stop or unload one on the home page.',
  disk_full: 'Delete or save captures on the home page.',
  alias_in_use: 'Unload the other on the home page.',
};

const QUOTED = /"[^"]*"|(?<!\w)'[^']*'(?!\w)/g;
const CLAUSES = new RegExp(`(${QUOTED.source}|[^.;?]|[.;?](?! ))+[.;?]?`, 'gs');

/**
 * Whether a clause tells an agent what to call. A tool whose name is also a plain word counts only
 * after a verb such as "call", or in front. Quoted text is the user's own, and never counts.
 * @param {string} clause
 */
function isAdvice(clause) {
  const names = [...tools.keys()];
  const [own, all] = [names.filter((name) => name.includes('_')).join('|'), names.join('|')];
  const advice = `\\s(${own}|wait_s|tool)|(^|: |\\b[Cc]all |\\buse |\\bto )(${all})`;
  return (
    names.length > 0 &&
    new RegExp(`(${advice})([\\s.,;]|$)`).test(clause.replace(QUOTED, '""').trim())
  );
}

/**
 * The server's texts are written for agents. This leaves out the advice to call a tool, which comes
 * after what a text has to tell.
 * @param {string} message
 */
export function withoutAdvice(message) {
  const [first, ...rest] = message.match(CLAUSES) ?? [''];
  return rest.reduce((text, clause) => {
    if (!isAdvice(clause)) return text + clause;
    return clause.endsWith(';') ? text : text.replace(/;$/, '.');
  }, first);
}

/**
 * An error or a note, as whole sentences for a person.
 * @param {string} message
 */
export function forPeople(message) {
  const text = withoutAdvice(message).replace(/[.;]$/, '');
  return (
    text.replace(/^[a-z]+ /, (word) => word[0].toUpperCase() + word.slice(1)) +
    (text.endsWith('?') ? '' : '.')
  );
}

/**
 * The remarks in a reply. Advice such as `source=samples` becomes a link that follows it.
 * @param {import("./api.js").Reply} reply
 */
export function remarks(reply) {
  const known = argumentsOf(here().view);
  /** @type {(part: string) => Child} */
  function linked(part) {
    const [, name, value] = /^(\w+)=(\w+)$/.exec(part) ?? [];
    if (!Object.hasOwn(known, name)) return part;
    const words = name.replaceAll('_', ' ');
    return link(
      changed({ [name]: value }),
      value === 'true' ? `“${words}”` : `“${words}: ${value}”`,
    );
  }
  const texts = [reply.note, reply.caveat, reply.estimated, reply.hint].filter(
    (text) => typeof text === 'string',
  );
  return element(
    'div',
    {},
    ...texts.map((text) =>
      element(
        'p',
        {},
        note(
          ...forPeople(text)
            .split(/(\w+=\w+)/)
            .map(linked),
        ),
      ),
    ),
  );
}

function tokenForm() {
  return entry({ type: 'password', placeholder: 'Token' }, 'Use this token', (token) => {
    rememberToken(token);
    go(location.hash);
  });
}

/**
 * @param {'problem' | 'failure'} place for what cannot be drawn, and for an action that failed
 * @param {unknown} error or nothing, to clear the place
 * @param {Child} [remedy]
 */
export function showProblem(place, error, remedy) {
  byId(place).hidden = !error;
  if (!error) return fill(byId(place));
  const code = error instanceof ToolError ? error.code : '';
  const needsToken = ['unauthorized', 'permission_denied'].includes(code) && place === 'problem';
  fill(
    byId(place),
    element(
      'span',
      {},
      forPeople(error instanceof Error ? error.message : String(error)),
      ' ',
      REMEDIES[code],
    ),
    remedy,
    needsToken && tokenForm(),
    place === 'failure' && button('Dismiss', () => showProblem(place, null)),
  );
  // A fault of the page itself also belongs in the console.
  if (!(error instanceof ToolError)) reportError(error);
}

/** @type {Set<{text: string}>} */
const actions = new Set();

/** @param {string} [outcome] */
function showActions(outcome) {
  const texts = [...[...actions].map(({ text }) => `${text}…`), outcome].filter(Boolean);
  byId('activity').hidden = !texts.length;
  byId('activity').classList.toggle('working', actions.size > 0);
  fill(byId('activity'), texts.join(' '));
}

export function clearNotices() {
  showProblem('failure', null);
  showActions();
}

let visits = 0;
addEventListener('hashchange', () => visits++);

/**
 * Runs what the user asked for, and shows that it runs and how it ends. It goes on if the user
 * moves to another address, but then it no longer leads anywhere.
 * @param {string} text such as "Loading a.tracy"
 * @param {() => Promise<{next?: string, outcome?: string} | void>} work
 */
export async function act(text, work) {
  const [action, visit] = [{ text }, visits];
  actions.add(action);
  clearNotices();
  try {
    const { next, outcome } = (await work().finally(() => actions.delete(action))) ?? {};
    if (visit === visits) go(next ?? location.hash);
    showActions(outcome);
  } catch (error) {
    showActions();
    showProblem('failure', error);
  }
}
