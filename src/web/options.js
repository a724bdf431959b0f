// The controls above a view. They are made from the arguments of its tools, show what the address
// holds and change only the address, so nothing narrows a view unseen.
import { change, changed, FILTERS, isOn } from './address.js';
import { argumentsOf } from './api.js';
import { controls, element, keyed, link, note } from './dom.js';
import { processName, roster, threadName } from './roster.js';
import { heading } from './units.js';

/** @typedef {import("./address.js").Params} Params */
/** @typedef {import("./api.js").Reply} Reply */
/** @typedef {[value: string, label: string][]} Choices */

/** The page pages, waits and sizes its drawings by itself. */
const NO_CONTROL = [
  ...['instance_id', 'limit', 'offset', 'async_mode', 'points', 'pixels', 'first_lane', 'lanes'],
  ...['states', 'zone_id', 'sql', 'histograms'],
];

/** @type {Record<string, string>} */
const LABELS = {
  gpu: 'GPU zones',
  keep_profiler: "Tracy's own code",
  base_instance_id: 'base',
  base_process_id: 'base process',
};

/** @type {(label: string, control: HTMLElement, title?: string) => HTMLElement} */
const labelled = (label, control, title = '') =>
  keyed(label, element('label', { title }, note(label), control));

/** @param {Event} event */
const inputOf = (event) => /** @type {HTMLInputElement} */ (event.target);

/** @type {(choices: Choices, chosen: string, choose: (value: string) => void) => HTMLSelectElement} */
function chooser(choices, chosen, choose) {
  const all = choices.some(([value]) => value === chosen)
    ? choices
    : [...choices, [chosen, chosen]];
  return element(
    'select',
    { onchange: (event) => choose(inputOf(event).value) },
    ...all.map(([value, label]) =>
      element('option', { value, defaultSelected: value === chosen }, label),
    ),
  );
}

/** @type {(name: string, schema: Reply, value: any) => HTMLElement} */
function option(name, schema, value) {
  const label = schema.label ?? LABELS[name] ?? heading(name);
  const [text, fallback] = [[value ?? []].flat().join(', '), String(schema.default ?? '')];
  /** @param {string} typed */
  const set = (typed) =>
    change({
      [name]: typed === fallback ? null : schema.type === 'array' ? typed.split(/\s*,\s*/) : typed,
    });
  if (schema.type === 'boolean') {
    const box = element('input', { type: 'checkbox', defaultChecked: isOn(value) });
    box.onchange = (event) => change({ [name]: inputOf(event).checked });
    return keyed(name, element('label', { title: schema.description }, box, label));
  }
  if (schema.enum) {
    /** @type {Choices} */
    const choices = schema.enum.map((/** @type {string} */ choice) => [
      choice,
      schema.keepsNames ? choice : heading(choice),
    ]);
    if (!fallback) choices.unshift(['', schema.unset ?? 'automatic']);
    return labelled(label, chooser(choices, text || fallback, set), schema.description);
  }
  const size = ['integer', 'number'].includes(schema.type) ? Math.max(6, text.length) : 16;
  const input = element('input', { defaultValue: text, placeholder: fallback, size });
  input.onchange = (event) => set(inputOf(event).value);
  return labelled(label, input, schema.description);
}

/**
 * @param {string} view
 * @param {Record<string, Reply>} main those that always show, with what to add to each one's schema
 * @param {Params} params
 */
export function viewOptions(view, main, params) {
  const known = argumentsOf(view);
  const others = Object.keys(known).filter(
    (name) => !(name in main) && ![...NO_CONTROL, ...FILTERS].includes(name),
  );
  const make = (/** @type {string} */ name) =>
    option(name, { ...known[name], ...main[name] }, params[name]);
  const more = element(
    'details',
    { className: 'more', open: others.some((name) => name in params) },
    element('summary', {}, 'More'),
    controls(...others.map(make)),
  );
  return keyed(view, controls(...Object.keys(main).map(make), others.length > 0 && more));
}

/**
 * Among several processes a thread goes by its name, and within one by its tid.
 * @param {Params} params
 * @returns {Choices}
 */
function threadChoices({ process_id, thread }) {
  const threads = roster.threads.filter(
    (row) => !process_id || String(row.process_id) === process_id,
  );
  const byName = !process_id && roster.processes.length > 1;
  /** @type {(row: Reply) => Choices[0]} */
  const choice = (row) =>
    row.name && (row.name === thread || (byName && String(row.tid) !== thread))
      ? [row.name, row.name]
      : [String(row.tid), threadName(row)];
  return [['', 'all'], ...new Map(threads.map(choice))];
}

/** @type {(name: string, ns: string | undefined, placeholder: string) => HTMLInputElement} */
function moment(name, ns, placeholder) {
  const seconds = ns ? (Number(ns) / 1e9).toFixed(9).replace(/\.?0+$/, '') : '';
  const input = element('input', {
    type: 'number',
    step: 'any',
    defaultValue: seconds,
    placeholder,
  });
  input.onchange = (event) => {
    const { value, valueAsNumber } = inputOf(event);
    if (inputOf(event).reportValidity())
      change({ [name]: value && Math.round(valueAsNumber * 1e9) });
  };
  return input;
}

/** @param {Params} params */
export function filterControls(params) {
  /** @type {(name: string, label: string, control: HTMLElement) => HTMLElement} */
  function filter(name, label, control) {
    control.className = params[name] ? 'applied' : '';
    return labelled(label, control);
  }
  /** @type {Choices} */
  const processes = roster.processes.map(({ process_id, command }) => [
    String(process_id),
    processName(process_id) + (command?.includes(' ') ? `: ${command}` : ''),
  ]);
  const given = FILTERS.filter((name) => params[name]);
  return controls(
    filter(
      'process_id',
      'process',
      chooser([['', 'all'], ...processes], params.process_id ?? '', (id) =>
        // A tid means nothing in another process, but a name may.
        change({
          process_id: id,
          thread: id && /^\d+$/.test(params.thread) ? null : params.thread,
        }),
      ),
    ),
    filter(
      'thread',
      'thread',
      chooser(threadChoices(params), params.thread ?? '', (thread) => change({ thread })),
    ),
    filter('from_ns', 'from (s)', moment('from_ns', params.from_ns, 'start')),
    filter('to_ns', 'to (s)', moment('to_ns', params.to_ns, 'end')),
    given.length > 0 &&
      link(changed(Object.fromEntries(given.map((name) => [name, null]))), 'Clear filters'),
  );
}
