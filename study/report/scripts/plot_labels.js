// Text in plots: measurement, truncation, and greedy placement of non-overlapping labels. Lengths are in pixels.

import { createSvgElement } from "dom.js";

/**
 * @typedef {Object} LabeledPoint
 * @property {number} x
 * @property {number} y
 * @property {number} radius The radius of the marker, which the label must not cover.
 * @property {string} text
 * @property {boolean} [isBold]
 */

/**
 * @typedef {Object} Label
 * @property {number} x The left edge.
 * @property {number} y The vertical centre.
 * @property {number} width
 * @property {string} text The point's text, truncated if necessary.
 * @property {LabeledPoint} point
 * @property {boolean} [hasLeaderLine] Whether the label is detached from its point.
 */

export const FONT_FAMILY = "Helvetica, Arial, sans-serif";
export const FONT_SIZE = 12;
export const LABEL_HEIGHT = 14;
// A label that does not fit next to its point is tried in DIRECTION_COUNT directions at each candidate distance.
const DIRECTION_COUNT = 12;

const measurementContext = new OffscreenCanvas(1, 1).getContext("2d");

/**
 * Measure the rendered width of text in FONT_FAMILY at FONT_SIZE.
 * @param {string} text
 * @param {boolean} [isBold]
 * @returns {number}
 */
export function measureTextWidth(text, isBold = false) {
  measurementContext.font = `${isBold ? "bold " : ""}${FONT_SIZE}px ${FONT_FAMILY}`;
  return measurementContext.measureText(text).width;
}

/**
 * Truncate text with an ellipsis if it is wider than `maxWidth`.
 * @param {string} text
 * @param {number} maxWidth
 * @param {boolean} [isBold]
 * @returns {string}
 */
export function truncateText(text, maxWidth, isBold = false) {
  if (measureTextWidth(text, isBold) <= maxWidth) return text;
  // Keep at most `maxWidth / 2` characters, on the assumption that each is at least 2 pixels wide. The limit bounds the
  // number of `measureTextWidth` calls in the loop.
  const characters = Array.from(text).slice(0, maxWidth / 2);
  while (characters.length > 0 && measureTextWidth(`${characters.join("")}…`, isBold) > maxWidth) characters.pop();
  return `${characters.join("")}…`;
}

/**
 * Draw one line of text.
 * @param {number} x The left edge.
 * @param {number} y The vertical centre.
 * @param {string} text
 * @param {boolean} [isBold]
 * @returns {SVGTextElement}
 */
export function drawText(x, y, text, isBold = false) {
  const baselineY = y + FONT_SIZE * 0.35;
  return createSvgElement("text", { x, y: baselineY, "font-weight": isBold ? "bold" : undefined }, text);
}

// Return whether two labels are closer than `padding` both horizontally and vertically.
function hasOverlap(first, second, padding) {
  return (
    first.x < second.x + second.width + padding &&
    second.x < first.x + first.width + padding &&
    Math.abs(first.y - second.y) < LABEL_HEIGHT + padding
  );
}

// Yield the candidate positions of a label in order of preference: to the right of the point, to its left, and then on
// a circle around it for each radius in `distances`.
function* iterateCandidatePositions({ x, y, radius }, labelWidth, distances) {
  yield { x: x + radius + 2, y };
  yield { x: x - radius - 2 - labelWidth, y };
  for (const distance of distances) {
    for (let directionIndex = 0; directionIndex < DIRECTION_COUNT; directionIndex++) {
      const angle = (directionIndex * Math.PI) / (DIRECTION_COUNT / 2);
      const directionX = Math.sin(angle);
      const directionY = -Math.cos(angle);
      const alignmentOffset = (labelWidth * (1 - directionX)) / 2;
      yield { x: x + distance * directionX - alignmentOffset, y: y + distance * directionY, hasLeaderLine: true };
    }
  }
}

/** The labels of one plot. Placement is greedy, so labels must be added in order of priority. */
export class LabelLayout {
  /** @type {Label[]} */
  labels = [];

  /**
   * @param {number} width The width of the plot.
   * @param {number} height The height of the plot.
   */
  constructor(width, height) {
    this.width = width;
    this.height = height;
  }

  /**
   * Add a label at the first candidate position that is inside the plot and overlaps no existing label.
   * @param {LabeledPoint} point
   * @param {Object} [options]
   * @param {number} [options.padding] The minimum gap between the label, or its point, and other labels.
   * @param {number[]} [options.distances] The distances from the point at which to try a detached label.
   * @returns {?Label} Null if no position is available.
   */
  addLabel(point, { padding = 0, distances = [] } = {}) {
    if (padding > 0 && this.#hasCollision({ ...point, width: 0 }, padding)) return null;
    const maxTextWidth = this.width / 2 - point.radius - 8;
    const text = truncateText(point.text, maxTextWidth, point.isBold);
    const width = measureTextWidth(text, point.isBold) + 4;
    for (const position of iterateCandidatePositions(point, width, distances)) {
      const label = { ...position, width, text, point };
      if (this.#isInsidePlot(label) && !this.#hasCollision(label, padding)) {
        this.labels.push(label);
        return label;
      }
    }
    return null;
  }

  #hasCollision(candidate, padding) {
    return this.labels.some((label) => hasOverlap(candidate, label, padding));
  }

  #isInsidePlot({ x, y, width }) {
    const isInsideHorizontally = x >= 0 && x + width <= this.width;
    const isInsideVertically = Math.abs(2 * y - this.height) <= this.height - LABEL_HEIGHT;
    return isInsideHorizontally && isInsideVertically;
  }
}

/**
 * Draw the line from a detached label to its point.
 * @param {Label} label
 * @returns {?SVGPathElement} Null if the label is adjacent to its point.
 */
export function drawLeaderLine({ x, y, width, point, hasLeaderLine }) {
  if (!hasLeaderLine) return null;
  const endX = Math.min(Math.max(point.x, x), x + width);
  return createSvgElement("path", { d: `M${point.x} ${point.y}L${endX} ${y}`, stroke: "#333", "stroke-width": 0.7 });
}

/**
 * Draw a label on a white background, which is opaque only for a bold label.
 * @param {Label} label
 * @returns {SVGElement[]}
 */
export function drawLabel({ x, y, width, text, point }) {
  const background = createSvgElement("rect", {
    x,
    y: y - LABEL_HEIGHT / 2,
    width,
    height: LABEL_HEIGHT,
    rx: 3,
    fill: "white",
    opacity: point.isBold ? 1 : 0.75,
  });
  return [background, drawText(x + 2, y, text, point.isBold)];
}
