// Figures in readable units. A table in a reply gives the unit of each column. For any other field,
// the view that shows it gives the unit.
import { element } from './dom.js';

/** @typedef {string | null | undefined} Unit as replies name it, such as `ns` */

/** @type {(value: number, step: number, units: string[]) => string} */
function scaled(value, step, units) {
  let unit = 0;
  for (; unit < units.length - 1 && Math.abs(value) >= step - 0.5; unit++) value /= step;
  const decimals = unit === 0 || Math.abs(value) >= 99.95 ? 0 : Math.abs(value) >= 9.995 ? 1 : 2;
  return `${value.toFixed(decimals)} ${units[unit]}`;
}

/** @param {number} ns */
export const duration = (ns) => scaled(ns, 1000, ['ns', 'µs', 'ms', 's']);

/** @param {number} count */
export const bytes = (count) => scaled(count, 1024, ['B', 'KiB', 'MiB', 'GiB', 'TiB']);

/** @param {number} value */
export const plain = (value) =>
  value.toLocaleString(
    'en',
    Math.abs(value) < 1000 ? { maximumSignificantDigits: 4 } : { maximumFractionDigits: 0 },
  );

/** @type {Record<string, (value: number) => string>} */
const FORMATS = {
  id: String,
  ts: (ns) => `${(ns / 1e9).toFixed(6)} s`,
  ns: duration,
  s: (seconds) => duration(seconds * 1e9),
  bytes,
  mib: (count) => bytes(count * 2 ** 20),
  percent: (value) => `${plain(value)}%`,
  address: (value) => `0x${BigInt.asUintN(64, BigInt(Math.trunc(value))).toString(16)}`,
};

/** @type {(value: unknown, unit?: Unit) => string} */
export function readable(value, unit) {
  if (typeof value === 'number') return (FORMATS[unit ?? ''] ?? plain)(value);
  if (typeof value === 'boolean') return value ? 'yes' : 'no';
  return String(value ?? '');
}

/**
 * A value as text. A number keeps its exact value, which shows when it is pointed at.
 * @type {(value: unknown, unit?: Unit) => HTMLElement | string}
 */
export const figure = (value, unit) =>
  typeof value === 'number'
    ? element('data', { value: String(value), title: String(value) }, readable(value, unit))
    : readable(value, unit);

/**
 * A field's name in words, less an ending that only repeats its unit.
 * @type {(name: string, unit?: Unit) => string}
 */
export const heading = (name, unit) =>
  (unit && unit !== 'id' && name.endsWith(`_${unit}`)
    ? name.slice(0, -unit.length - 1)
    : name
  ).replaceAll('_', ' ');

/** @param {string} path */
export const baseName = (path) => path.replace(/^.*[/\\]/s, '');

/**
 * A name to search by: without the ending with which a reply says that it cut a long one.
 * @param {string} name
 */
export const wholeStart = (name) => name.replace(/\.\.\. \(\d+ bytes\)$/, '');
