// What the drawings share: a sharp canvas, labelled boxes, and pointing at them by pointer or keys.
import { byId, element } from './dom.js';

export const ROW = 18;
export const GREY = '#aab3c0';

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
 * @property {(x: number) => void} [choose]
 */

/** @typedef {{x: number, y: number, width: number, height: number}} Area */

/** @type {Record<string, [number, number]>} */
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/** @type {(text: string | undefined, x: number, above: number, below: number) => void} */
function showTooltip(text, x, above, below) {
  const tooltip = byId('tooltip');
  tooltip.hidden = !text;
  tooltip.textContent = text ?? '';
  tooltip.style.left = tooltip.style.top = '0';
  const { clientWidth, clientHeight } = document.documentElement;
  const top = below + tooltip.offsetHeight < clientHeight ? below : above - tooltip.offsetHeight;
  tooltip.style.left = `${Math.max(0, Math.min(x, clientWidth - tooltip.offsetWidth - 4))}px`;
  tooltip.style.top = `${Math.max(0, top)}px`;
}

export class Drawing {
  /** @type {(Target & Area)[]} */
  targets = [];
  /** @type {Area | undefined} where the arrow keys have led */
  cursor;
  dragged = false;

  /** @param {string} label */
  constructor(label) {
    const ariaLabel = `${label}. The arrow keys point, and Enter chooses.`;
    this.canvas = element('canvas', { role: 'application', ariaLabel, tabIndex: 0 });
    this.outline = element('div', { className: 'outline', hidden: true });
    this.element = element('div', { className: 'drawing' }, this.canvas, this.outline);
    this.pen = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext('2d'));
    this.canvas.addEventListener('pointermove', (event) => this.point(event));
    this.canvas.addEventListener('pointerleave', () => (byId('tooltip').hidden = true));
    this.canvas.addEventListener('blur', () => this.dropCursor());
    this.canvas.addEventListener('keydown', (event) => this.press(event));
    this.canvas.addEventListener('click', ({ offsetX, offsetY }) => {
      if (!this.dragged) this.find(offsetX, offsetY)?.choose?.(offsetX);
    });
    this.clear(0);
  }

  get width() {
    return this.canvas.clientWidth;
  }

  /** @param {number} height */
  clear(height) {
    // Browsers draw nothing on a canvas beyond a certain size, so a very tall one is less sharp.
    const scale = Math.min(devicePixelRatio, 16000 / height);
    this.canvas.style.height = `${height}px`;
    this.canvas.style.visibility = height ? '' : 'hidden';
    this.canvas.width = this.width * scale;
    this.canvas.height = height * scale;
    this.pen.scale(scale, scale);
    this.pen.font = '12px system-ui, sans-serif';
    this.pen.textBaseline = 'middle';
    this.targets = [];
    this.outline.hidden = !this.cursor;
  }

  /** @type {(x: number, y: number, width: number, height: number, fill: string) => void} */
  rectangle(x, y, width, height, fill) {
    this.pen.fillStyle = fill;
    this.pen.fillRect(x, y, width, height);
  }

  /** @type {(points: number[][], stroke: string, thickness?: number) => void} */
  line(points, stroke, thickness = 1) {
    this.pen.strokeStyle = stroke;
    this.pen.lineWidth = thickness;
    this.pen.beginPath();
    for (const [x, y] of points) this.pen.lineTo(x, y);
    this.pen.stroke();
  }

  /** @type {(text: string, x: number, y: number, fill: string) => void} */
  text(text, x, y, fill) {
    this.pen.fillStyle = fill;
    this.pen.fillText(text, x, y);
  }

  /**
   * Text on a plate, so that it can be read over anything. Returns its width.
   * @type {(text: string, x: number, y: number) => number}
   */
  caption(text, x, y) {
    const shown = this.shortened(text, this.width - x - 12);
    const width = this.pen.measureText(shown).width + 12;
    this.rectangle(x, y - 8, width, 16, colour('panel'));
    this.text(shown, x + 6, y + 1, colour('text'));
    return width;
  }

  /**
   * A bar, cut to the canvas. Returns where it lies, if anywhere.
   * @type {(left: number, right: number, y: number, height: number, fill: string,
   *         target: Target) => Area | undefined}
   */
  bar(left, right, y, height, fill, target) {
    if (right < 0 || left > this.width) return undefined;
    const x = Math.max(left, 0);
    const width = Math.max(Math.min(right, this.width) - x, 1);
    this.rectangle(x, y, width > 3 ? width - 1 : width, height - 1, fill);
    this.targets.push({ ...target, x, y, width, height });
    return { x, y, width, height };
  }

  /**
   * A bar one row high, with as much of its label as fits.
   * @type {(left: number, right: number, y: number, fill: string, label: string,
   *         target: Target) => void}
   */
  box(left, right, y, fill, label, target) {
    const area = this.bar(left, right, y, ROW, fill, target);
    if (!area || area.width < 30) return;
    this.text(this.shortened(label, area.width - 8), area.x + 4, y + ROW / 2, '#16202c');
  }

  /** @type {(text: string, room: number) => string} */
  shortened(text, room) {
    const needed = this.pen.measureText(text).width;
    if (needed <= room) return text;
    let kept = Math.floor((text.length * room) / needed);
    while (kept > 0 && this.pen.measureText(`${text.slice(0, kept)}…`).width > room) kept--;
    return `${text.slice(0, kept)}…`;
  }

  /**
   * What lies at a point or, failing that, a pixel beside it.
   * @type {(atX: number, atY: number) => Target & Area | undefined}
   */
  find(atX, atY) {
    const within = (/** @type {number} */ slack) =>
      this.targets.findLast(
        ({ x, y, width, height }) =>
          atX >= x - slack && atX < x + width + slack && atY >= y && atY < y + height,
      );
    return within(0) ?? within(1.5);
  }

  /** @param {MouseEvent} event */
  point({ offsetX, offsetY, clientX, clientY }) {
    const target = this.find(offsetX, offsetY);
    this.canvas.style.cursor = target?.choose ? 'pointer' : '';
    showTooltip(target?.describe(), clientX + 12, clientY - 8, clientY + 16);
  }

  dropCursor() {
    this.cursor = undefined;
    this.outline.hidden = byId('tooltip').hidden = true;
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const from = this.cursor;
    const middle = from ? from.x + from.width / 2 : 0;
    if (event.key === 'Escape') this.dropCursor();
    if (event.key === 'Enter' && from)
      this.find(middle, from.y + from.height / 2)?.choose?.(middle);
    if (!(event.key in ARROWS) || event.shiftKey || event.altKey || event.metaKey) return;
    event.preventDefault();
    const [across, down] = ARROWS[event.key];
    /** @param {Area} to */
    function distance({ x, y, width }) {
      if (!from) return y * 1e6 + x;
      const ahead = across ? y === from.y && (x - from.x) * across : (y - from.y) * down;
      return !ahead || ahead < 0
        ? Infinity
        : ahead * 1e6 + Math.max(x - middle, middle - x - width, 0);
    }
    const [next] = this.targets
      .filter((target) => distance(target) < Infinity)
      .sort((a, b) => distance(a) - distance(b));
    if (!next) return;
    this.cursor = next;
    this.reveal(next);
    const { left, top, bottom } = this.outline.getBoundingClientRect();
    showTooltip(next.describe(), left, top - 4, bottom + 4);
  }

  /**
   * Outlines an area, and scrolls to it.
   * @param {Area} area
   */
  reveal({ x, y, width, height }) {
    this.outline.style.cssText = `left: ${x}px; top: ${y}px; width: ${width}px; height: ${height}px`;
    this.outline.hidden = false;
    this.outline.scrollIntoView({ block: 'nearest' });
  }
}
