// Zones by process and thread. The server sums them up to the size of a pixel, so a zoom or a
// drag redraws what is at hand at once, and then asks for the new range.
import { address, go, NO_FILTERS, records } from './api.js';
import { colour, colourOf, Drawing, ROW } from './canvas.js';
import { button, controls, duration, element, facts, fill, link, note, table } from './dom.js';

/** @typedef {import("./api.js").Reply} Reply */
/** @typedef {{from: number, to: number}} Range */

const LANES = 24;
const AXIS = 24;
const TITLE = 22;
const SHORTEST_NS = 20;

/** @type {(drawing: Drawing, range: Range, height: number) => void} */
function drawAxis(drawing, { from, to }, height) {
  const rough = ((to - from) / drawing.width) * 130;
  const power = 10 ** Math.floor(Math.log10(Math.max(rough, 1)));
  const step = power * ([1, 2, 5].find((factor) => power * factor >= rough) ?? 10);
  const decimals = Math.min(9, Math.max(0, 9 - Math.floor(Math.log10(step))));
  for (let ts = Math.ceil(from / step) * step; ts < to; ts += step) {
    const x = ((ts - from) / (to - from)) * drawing.width;
    drawing.rectangle(x, 0, 1, height, colour('line'));
    drawing.text(`${(ts / 1e9).toFixed(decimals)} s`, x + 5, AXIS / 2, colour('dim'));
  }
}

/**
 * @typedef {object} Choices
 * @property {number} [zone] the id of the zone whose details are shown
 * @property {(piece: Reply) => void} onPiece
 * @property {(lane: Reply) => void} onLane
 */

/** @type {(drawing: Drawing, data: Reply, range: Range, choices: Choices) => void} */
function drawLanes(drawing, data, range, choices) {
  if (!data.lanes.rows.length) return drawing.clear(0);
  const lanes = records(data.lanes).map((lane) => ({ lane, depth: 1, y: 0 }));
  const pieces = records(data);
  const laneOf = (/** @type {Reply} */ piece) => lanes[piece.lane - lanes[0].lane.lane];
  for (const piece of pieces) laneOf(piece).depth = Math.max(laneOf(piece).depth, piece.depth + 1);
  let height = AXIS;
  for (const lane of lanes) {
    lane.y = height + TITLE;
    height = lane.y + lane.depth * ROW + 6;
  }

  drawing.clear(height);
  drawAxis(drawing, range, height);
  for (const { lane, y } of lanes) {
    drawing.rectangle(0, y - TITLE, drawing.width, 1, colour('line'));
    const title = `${lane.program ?? 'process'} ${lane.pid} › ${lane.thread ?? 'thread'} (${lane.tid})`;
    drawing.text(title, 6, y - TITLE / 2 + 1, colour('text'));
    drawing.targets.push({
      ...{ x: 0, y: y - TITLE, width: drawing.pen.measureText(title).width + 12, height: TITLE },
      describe: () => 'Show only this thread, in every view',
      choose: () => choices.onLane(lane),
    });
  }
  const x = (/** @type {number} */ ts) =>
    ((ts - range.from) / (range.to - range.from)) * drawing.width;
  for (const piece of pieces) {
    const { ts, dur, count, name, depth } = piece;
    const label = count > 1 ? `${count.toLocaleString('en')} zones` : name;
    const fill = count > 1 ? '#aab3c0' : colourOf(name);
    const [left, right] = [x(ts), x(dur === null ? data.to_ns : ts + dur)];
    const y = laneOf(piece).y + depth * ROW;
    if (count === 1 && piece.zone_id === choices.zone) {
      drawing.rectangle(left - 2, y - 2, right - left + 3, ROW + 3, colour('text'));
    }
    drawing.box(left, right, y, fill, label, {
      describe: () => `${label}\n${dur === null ? 'never ended' : duration(dur)}`,
      choose: () => choices.onPiece(piece),
    });
  }
}

/** @param {Reply} zone */
function zoneDetail(zone) {
  const { name, custom_name, text, thread, ts, dur, self_dur, site_p50_ns } = zone;
  const times = { start_ts: ts, duration_ns: dur, self_ns: self_dur, typical_ns: site_p50_ns };
  const source = zone.file && `${zone.file}:${zone.line}`;
  return [
    facts({ name, custom_name, thread, ...times, source, text }),
    zone.children?.rows.length > 0 &&
      table(
        records(zone.children),
        [{ title: 'child', cell: (child) => child.name }, 'count', 'total_ns', 'max_ns'],
        zone.children.truncated,
      ),
  ];
}

/**
 * @param {Drawing} drawing
 * @param {(factor: number, centre: number, shift: number) => void} move in widths of the canvas
 */
function listenForMoves(drawing, move) {
  const { canvas } = drawing;
  canvas.tabIndex = 0;
  canvas.addEventListener('wheel', (event) => {
    // A pinch comes as a wheel with Ctrl. The plain wheel is left to scroll through the threads.
    const zooms = event.ctrlKey || event.metaKey;
    if (!zooms && Math.abs(event.deltaX) <= Math.abs(event.deltaY)) return;
    event.preventDefault();
    const pixels = event.deltaMode === event.DOM_DELTA_PIXEL ? 1 : 30;
    const factor = zooms ? 1.005 ** Math.max(-200, Math.min(200, event.deltaY * pixels)) : 1;
    move(factor, event.offsetX / drawing.width, (event.deltaX * pixels) / drawing.width);
  });
  let grabbedAt = 0;
  canvas.addEventListener('pointerdown', (event) => {
    canvas.setPointerCapture(event.pointerId);
    grabbedAt = event.clientX;
    drawing.dragged = false;
  });
  canvas.addEventListener('pointermove', (event) => {
    if (!event.buttons || (!drawing.dragged && Math.abs(event.clientX - grabbedAt) < 4)) return;
    drawing.dragged = true;
    move(1, 0, (grabbedAt - event.clientX) / drawing.width);
    grabbedAt = event.clientX;
  });
  canvas.addEventListener('keydown', ({ key }) => {
    if (key === '+' || key === '-') move(key === '+' ? 0.5 : 2, 0.5, 0);
    if (key === 'ArrowLeft' || key === 'ArrowRight') move(1, 0, key === 'ArrowLeft' ? -0.2 : 0.2);
  });
}

/** @type {import("./api.js").View} */
export function timeline({ root, instance, params, call, attempt }) {
  const drawing = new Drawing('Timeline');
  const [bar, detail] = [controls(), element('div', { className: 'detail' })];
  fill(root, bar, drawing.canvas, detail);

  /** @type {Reply | undefined} */
  let data;
  /** @type {Range | undefined} until the user chooses one, the server does */
  let range;
  let firstLane = 0;
  let [fetching, stale] = [false, false];
  let addressTimer = 0;

  /** @type {Choices} */
  const choices = {
    onPiece(piece) {
      if (piece.count === 1) return attempt(() => showZone(piece.zone_id));
      const margin = Math.max(piece.dur / 10, SHORTEST_NS);
      setRange({ from: piece.ts - margin, to: piece.ts + piece.dur + margin });
    },
    onLane({ process_id, tid }) {
      location.hash = address(instance, 'timeline', { process_id, thread: tid, ...rangeArgs() });
    },
  };
  const paint = () => data && drawLanes(drawing, data, shownRange(), choices);

  /** @param {number} zone_id */
  async function showZone(zone_id) {
    const zone = await call('zone_detail', { ...NO_FILTERS, zone_id });
    fill(detail, ...zoneDetail(zone));
    choices.zone = zone_id;
    paint();
    return zone;
  }

  const shownRange = () => range ?? { from: data?.from_ns, to: data?.to_ns };
  const rangeArgs = () => range && { from_ns: Math.floor(range.from), to_ns: Math.ceil(range.to) };

  /** @param {Range} chosen */
  function setRange(chosen) {
    range = chosen;
    paint();
    attempt(fetchAndDraw);
    // Browsers limit how often the address may change, so it follows once the view is at rest.
    const here = address(instance, 'timeline', { ...params, zone_id: null, ...rangeArgs() });
    clearTimeout(addressTimer);
    addressTimer = setTimeout(() => root.isConnected && history.replaceState(null, '', here), 300);
  }

  /** @type {(factor: number, centre: number, shift: number) => void} */
  function move(factor, centre, shift) {
    if (!data) return;
    const { from, to } = shownRange();
    const span = Math.min(Math.max((to - from) * factor, SHORTEST_NS), 1e15);
    const start = from + (to - from) * (centre + shift) - span * centre;
    setRange({ from: start, to: start + span });
  }

  /** @param {Reply} shown */
  function showControls(shown) {
    /** @type {(text: string, lane: number) => HTMLElement | false} */
    const pager = (text, lane) =>
      lane >= 0 &&
      lane < shown.lanes.total &&
      button(text, () => {
        firstLane = lane;
        attempt(fetchAndDraw);
      });
    if (!shown.lanes.total) return fill(bar, note('There are no zones.'));
    const { thread, process_id } = params;
    const { from_ns, to_ns } = shown;
    fill(
      bar,
      button('Zoom in', () => move(0.4, 0.5, 0)),
      button('Zoom out', () => move(2.5, 0.5, 0)),
      button('Whole capture', () => go(address(instance, 'timeline', { thread, process_id }))),
      pager('Earlier threads', firstLane - LANES),
      pager('More threads', firstLane + LANES),
      element('b', {}, duration(to_ns - from_ns)),
      link(
        address(instance, 'zones', { thread, process_id, from_ns, to_ns }),
        'Statistics of this range',
      ),
      note('Ctrl+scroll to zoom, drag to move, click for details.'),
      shown.zones_too_deep > 0 && note(`${shown.zones_too_deep} zones lie too deep to be drawn.`),
      shown.truncated && note('Not all fits: zoom in.'),
    );
  }

  // One request at a time: moves that come meanwhile are served by one more.
  async function fetchAndDraw() {
    stale = true;
    if (fetching) return;
    fetching = true;
    try {
      while (stale) {
        stale = false;
        const pixels = Math.min(Math.max(Math.floor(drawing.width / 2), 1), 10000);
        const args = { ...rangeArgs(), pixels, first_lane: firstLane, lanes: LANES, limit: 100000 };
        data = await call('timeline', args);
        paint();
        showControls(data);
      }
    } finally {
      fetching = false;
    }
  }

  listenForMoves(drawing, move);
  return async () => {
    if (!data && params.zone_id) {
      const { ts, dur } = await showZone(Number(params.zone_id));
      const margin = Math.max((dur ?? 1e6) / 2, SHORTEST_NS);
      range = { from: ts - margin, to: ts + 3 * margin };
    }
    await fetchAndDraw();
  };
}
