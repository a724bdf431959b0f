// What the three drawings share: a sharp canvas, labelled boxes, and pointing at them.
import { byId, element } from './dom.js';

export const ROW = 18;

/** @param {string} name one of the style sheet's colours */
export const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);

/** @param {string} name */
export function colourOf(name) {
  let hash = 0;
  for (const character of name) hash = (hash * 31 + character.charCodeAt(0)) % 9973;
  return `hsl(${(hash * 47) % 360} 58% 76%)`;
}

/**
 * @typedef {object} Target
 * @property {() => string} describe
 * @property {() => void} [choose]
 */

export class Drawing {
  /** @type {(Target & {x: number, y: number, width: number, height: number})[]} */
  targets = [];
  dragged = false;

  /** @param {string} label */
  constructor(label) {
    this.canvas = element('canvas', { role: 'img', ariaLabel: label });
    this.pen = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext('2d'));
    this.canvas.addEventListener('pointermove', (event) => this.point(event));
    this.canvas.addEventListener('pointerleave', () => (byId('tooltip').hidden = true));
    this.canvas.addEventListener('click', (event) => {
      if (!this.dragged) this.find(event)?.choose?.();
    });
  }

  get width() {
    return this.canvas.clientWidth;
  }

  /** @param {number} height */
  clear(height) {
    this.canvas.style.height = `${height}px`;
    this.canvas.width = this.width * devicePixelRatio;
    this.canvas.height = height * devicePixelRatio;
    this.pen.scale(devicePixelRatio, devicePixelRatio);
    this.pen.font = '12px system-ui, sans-serif';
    this.pen.textBaseline = 'middle';
    this.targets = [];
  }

  /** @type {(x: number, y: number, width: number, height: number, fill: string) => void} */
  rectangle(x, y, width, height, fill) {
    this.pen.fillStyle = fill;
    this.pen.fillRect(x, y, width, height);
  }

  /** @type {(text: string, x: number, y: number, fill: string) => void} */
  text(text, x, y, fill) {
    this.pen.fillStyle = fill;
    this.pen.fillText(text, x, y);
  }

  /**
   * A box one row high, cut to the canvas, with as much of its label as fits.
   * @type {(left: number, right: number, y: number, fill: string, label: string,
   *         target: Target) => void}
   */
  box(left, right, y, fill, label, target) {
    if (right < 0 || left > this.width) return;
    const x = Math.max(left, 0);
    const width = Math.max(Math.min(right, this.width) - x, 1);
    this.rectangle(x, y, width > 3 ? width - 1 : width, ROW - 1, fill);
    this.targets.push({ ...target, x: x - 1, y, width: width + 2, height: ROW });
    if (width >= 30) this.text(this.shortened(label, width - 8), x + 4, y + ROW / 2, '#16202c');
  }

  /** @type {(text: string, room: number) => string} */
  shortened(text, room) {
    const needed = this.pen.measureText(text).width;
    if (needed <= room) return text;
    let kept = Math.floor((text.length * room) / needed);
    while (kept > 0 && this.pen.measureText(`${text.slice(0, kept)}…`).width > room) kept--;
    return `${text.slice(0, kept)}…`;
  }

  /** @param {MouseEvent} event */
  find({ offsetX, offsetY }) {
    return this.targets.findLast(
      ({ x, y, width, height }) =>
        offsetX >= x && offsetX < x + width && offsetY >= y && offsetY < y + height,
    );
  }

  /** @param {MouseEvent} event */
  point(event) {
    const target = this.find(event);
    const tooltip = byId('tooltip');
    this.canvas.style.cursor = target?.choose ? 'pointer' : '';
    tooltip.hidden = !target;
    tooltip.textContent = target?.describe() ?? '';
    tooltip.style.left = '0';
    tooltip.style.left = `${Math.min(event.clientX + 12, innerWidth - tooltip.offsetWidth - 20)}px`;
    tooltip.style.top = `${event.clientY + 16}px`;
  }
}
