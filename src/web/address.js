// The address, #/INSTANCE/VIEW?NAME=VALUE, is the page's one state. A control changes the address,
// and what is drawn follows from it. The names are those of the arguments of the view's tools.

/** @typedef {Record<string, any>} Params a name that is repeated has a list of texts */
/** @typedef {{instance: string, view: string, params: Params}} Place */

/** The parameters that carry over from one view to the next. */
export const FILTERS = ['process_id', 'thread', 'from_ns', 'to_ns'];

/** Positions in a list, which mean nothing once the list is another. */
const POSITIONS = ['offset', 'first_lane', 'first_queue'];

/** @returns {Place} */
export function here() {
  const [, instance, view, query] = /^#?\/?([^/?]*)\/?([^?]*)\??(.*)/s.exec(location.hash) ?? [];
  const given = new URLSearchParams(query);
  const values = (/** @type {string} */ name) =>
    given.getAll(name).length > 1 ? given.getAll(name) : given.get(name);
  return {
    instance: new URLSearchParams(`id=${instance.replaceAll('&', '%26')}`).get('id') ?? '',
    view,
    params: Object.fromEntries([...given.keys()].map((name) => [name, values(name)])),
  };
}

/**
 * @param {string} instance empty for the views that have none
 * @param {string} view
 * @param {Params} [params] those that are null, false or empty are left out
 */
export function address(instance, view, params = {}) {
  const pairs = Object.entries(params)
    .flatMap(([name, values]) => [values].flat().map((value) => [name, value]))
    .filter(([, value]) => (value ?? '') !== '' && value !== false);
  const query = new URLSearchParams(pairs).toString();
  return `#/${encodeURIComponent(instance)}/${view}${query && '?'}${query}`;
}

/** @type {(params: Params, names: string[]) => Params} */
export const only = (params, names) =>
  Object.fromEntries(Object.entries(params).filter(([name]) => names.includes(name)));

/** @type {(params: Params, names: string[]) => Params} */
export const without = (params, names) =>
  Object.fromEntries(Object.entries(params).filter(([name]) => !names.includes(name)));

/** @type {(value: unknown) => boolean} */
export const isOn = (value) => value === 'true' || value === '1' || value === true;

/**
 * The present address with some parameters changed.
 * @param {Params} changes
 */
export function changed(changes) {
  const { instance, view, params } = here();
  const staysInList = Object.keys(changes).every((name) => POSITIONS.includes(name));
  return address(instance, view, {
    ...(staysInList ? params : without(params, POSITIONS)),
    ...changes,
  });
}

/**
 * Another view of the present instance, with the present filters.
 * @param {string} view
 * @param {Params} [params]
 */
export const beside = (view, params = {}) =>
  address(here().instance, view, { ...only(here().params, FILTERS), ...params });

/**
 * The same without the filters, for a link that names exactly what it leads to.
 * @param {string} view
 * @param {Params} [params]
 */
export const exactly = (view, params = {}) => address(here().instance, view, params);

/** @param {string} target an address, which is drawn afresh even if it is the present one */
export function go(target) {
  if (location.hash !== target) history.pushState(null, '', target);
  dispatchEvent(new HashChangeEvent('hashchange'));
}

/** @param {Params} changes */
export const change = (changes) => go(changed(changes));

/**
 * Changes parameters without a step for the Back button, and keeps the positions in lists.
 * @param {Params} changes
 */
export function adjust(changes) {
  const { instance, view, params } = here();
  history.replaceState(null, '', address(instance, view, { ...params, ...changes }));
  dispatchEvent(new HashChangeEvent('hashchange'));
}
