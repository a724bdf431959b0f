// Building elements. Text from traces only ever becomes text nodes, never markup.
import { records } from './api.js';

/** @typedef {Node | string | null | false | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} [properties]
 * @param {Child[]} children
 */
export function element(tag, properties = {}, ...children) {
  const made = document.createElement(tag);
  Object.assign(made, properties);
  fill(made, ...children);
  return made;
}

/**
 * @param {HTMLElement} parent
 * @param {Child[]} children
 */
export function fill(parent, ...children) {
  if (children.length) {
    parent.replaceChildren(.../** @type {(Node | string)[]} */ (children.filter(Boolean)));
  }
}

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {(href: string, text: string) => HTMLElement} */
export const link = (href, text) => element('a', { href }, text);

/** @type {(text: string, onclick: () => void) => HTMLButtonElement} */
export const button = (text, onclick) => element('button', { type: 'button', onclick }, text);

/** @type {(text: string) => HTMLElement} */
export const note = (text) => element('span', { className: 'dim' }, text);

/** @type {(...children: Child[]) => HTMLElement} */
export const controls = (...children) => element('div', { className: 'controls' }, ...children);

/**
 * @param {string} label
 * @param {string[]} options
 * @param {string | undefined} chosen
 * @param {(option: string) => void} onChoice
 */
export function chooser(label, options, chosen, onChoice) {
  const select = element('select', { ariaLabel: label, onchange: () => onChoice(select.value) });
  select.append(...options.map((option) => new Option(option, option, false, option === chosen)));
  return select;
}

/** @type {(text: string, checked: boolean, onChange: (checked: boolean) => void) => HTMLElement} */
export function checkbox(text, checked, onChange) {
  const box = element('input', { type: 'checkbox', checked });
  box.onchange = () => onChange(box.checked);
  return element('label', {}, box, ` ${text}`);
}

/**
 * A line of input with its button, which Enter presses too.
 * @param {Partial<HTMLInputElement>} properties
 * @param {string} action
 * @param {(text: string) => void} submit
 */
export function entry(properties, action, submit) {
  const input = element('input', { ariaLabel: properties.placeholder, ...properties });
  const press = button(action, () => submit(input.value.trim()));
  input.onkeydown = (event) => void (event.key === 'Enter' && press.click());
  return element('span', { className: 'entry' }, input, press);
}

/**
 * @param {number} value
 * @param {number} step
 * @param {string[]} units
 */
function scaled(value, step, units) {
  let unit = 0;
  for (; unit < units.length - 1 && Math.abs(value) >= step; unit++) value /= step;
  const decimals = unit === 0 || Math.abs(value) >= 100 ? 0 : Math.abs(value) >= 10 ? 1 : 2;
  return `${value.toFixed(decimals)} ${units[unit]}`;
}

/** @param {number} ns */
export const duration = (ns) => scaled(ns, 1000, ['ns', 'µs', 'ms', 's']);

/** @param {number} count */
export const bytes = (count) => scaled(count, 1024, ['B', 'KiB', 'MiB', 'GiB']);

/**
 * A value in readable units, which the name of its field tells.
 * @param {string} name
 * @param {unknown} value
 */
export function readable(name, value) {
  if (typeof value !== 'number') return String(value ?? '');
  if (/(^|_)ts$/.test(name)) return `${(value / 1e9).toFixed(6)} s`;
  if (/(_ns|dur)$/.test(name)) return duration(value);
  if (name.endsWith('bytes')) return bytes(value);
  return /(id|line|frame)$/.test(name) ? String(value) : value.toLocaleString('en');
}

/** @param {string} name */
export const heading = (name) => name.replace(/_(ns|ts|bytes)$/, '').replaceAll('_', ' ');

/** @param {Record<string, unknown>} values */
export function facts(values) {
  const known = Object.entries(values).filter(([, value]) => (value ?? null) !== null);
  return element(
    'dl',
    { className: 'facts' },
    ...known.map(([name, value]) =>
      element(
        'div',
        {},
        element('dt', {}, heading(name)),
        element('dd', {}, readable(name, value)),
      ),
    ),
  );
}

/**
 * @typedef {object} Column
 * @property {Child} title
 * @property {(record: any) => Child} cell
 * @property {boolean} [numeric]
 * @property {boolean} [sorted]
 */

/**
 * @param {any[]} records
 * @param {(string | Column)[]} columns a string is the name of a field
 * @param {boolean} [truncated]
 */
export function table(records, columns, truncated = false) {
  const full = columns.map((column) =>
    typeof column === 'string' ? fieldColumn(records, column) : column,
  );
  /** @type {(column: Column) => {className: string}} */
  const alignment = (column) => ({ className: column.numeric ? 'number' : '' });
  const titles = full.map((column) =>
    element('th', { ...alignment(column), ariaSort: column.sorted ? 'other' : null }, column.title),
  );
  const rows = records.map((record) =>
    element(
      'tr',
      {},
      ...full.map((column) => element('td', alignment(column), column.cell(record))),
    ),
  );
  return element(
    'div',
    { className: 'scroll' },
    records.length ? element('table', {}, element('tr', {}, ...titles), ...rows) : note('None.'),
    truncated && element('p', {}, note(`Only the first ${records.length} rows are shown.`)),
  );
}

/**
 * @param {string} title
 * @param {any} part a table in a reply
 * @param {(string | Column)[]} columns
 */
export function section(title, part, columns) {
  return [element('h2', {}, title), table(records(part), columns, part.truncated)];
}

/**
 * @param {any[]} records
 * @param {string} name
 * @returns {Column}
 */
export function fieldColumn(records, name) {
  return {
    title: heading(name),
    cell: (record) => readable(name, record[name]),
    numeric: records.some((record) => typeof record[name] === 'number'),
  };
}
