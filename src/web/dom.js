// Building elements. Text from captures only ever becomes text nodes, never markup.

/** @typedef {Node | string | null | false | undefined} Child */

/** @param {Child[]} children */
const nodes = (children) =>
  children.flatMap((child) => (!child ? [] : typeof child === 'string' ? new Text(child) : child));

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} [properties]
 * @param {Child[]} children
 */
export function element(tag, properties = {}, ...children) {
  const made = document.createElement(tag);
  made.append(...nodes(children));
  Object.assign(made, properties);
  return made;
}

/**
 * Gives a parent new children, but keeps the elements that are already there and changes them to
 * match. So drawing again takes nobody's focus, typing, click or scrolling. Only attributes and the
 * handlers `onclick` and `onchange` are copied: an element with other state must not be a child.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function fill(parent, ...children) {
  const [present, wanted] = [[...parent.childNodes], nodes(children)];
  for (const spare of present.slice(wanted.length)) spare.remove();
  wanted.forEach((node, i) => (present[i] ? match(present[i], node) : parent.append(node)));
}

/** @type {(old: ChildNode, wanted: Node) => void} */
function match(old, wanted) {
  if (!(old instanceof HTMLElement && wanted instanceof HTMLElement)) {
    if (!old.isEqualNode(wanted)) old.replaceWith(wanted);
    return;
  }
  if (old.tagName !== wanted.tagName || old.dataset.key !== wanted.dataset.key) {
    return old.replaceWith(wanted);
  }
  for (const { name } of [...old.attributes]) {
    if (!wanted.hasAttribute(name) && name !== 'open') old.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  old.onclick = wanted.onclick;
  old.onchange = wanted.onchange;
  fill(old, ...wanted.childNodes);
}

/**
 * Says what an element stands for, so that `fill` never turns it into another.
 * @param {string} key
 * @param {HTMLElement} made
 */
export function keyed(key, made) {
  made.dataset.key = key;
  return made;
}

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {(href: string, ...children: Child[]) => HTMLElement} */
export const link = (href, ...children) => element('a', { href }, ...children);

/** @type {(text: string, onclick: () => void, className?: string) => HTMLButtonElement} */
export const button = (text, onclick, className = '') =>
  element('button', { type: 'button', onclick, className }, text);

/** @type {(...children: Child[]) => HTMLElement} */
export const note = (...children) => element('span', { className: 'dim' }, ...children);

/** @type {(...children: Child[]) => HTMLElement} */
export const controls = (...children) => element('div', { className: 'controls' }, ...children);

/** @type {(isProblem: boolean, ...children: Child[]) => HTMLElement} */
export const finding = (isProblem, ...children) =>
  element('div', { className: isProblem ? 'finding problem' : 'finding' }, ...children);

/** @type {(value: number, max: number) => HTMLElement} */
export const meter = (value, max) => element('meter', { max: max || 1, value });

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
  return keyed(action, element('span', { className: 'entry' }, input, press));
}
