// Zooming and panning of the word map. The mouse wheel without Ctrl and a one-finger swipe scroll the page instead. Map
// coordinates range from 0 to 1 across the full map. Viewport coordinates range from 0 to 1 across its visible area.

import { createButton } from "dom.js";
import { getRouteParameters, replaceRouteParameters } from "router.js";

const MAX_SCALE = 200;
const CENTER = { x: 0.5, y: 0.5 };
// One wheel event zooms by at most a factor of exp(MAX_WHEEL_DELTA / 100).
const MAX_WHEEL_DELTA = 40;
// A mouse movement of fewer than DRAG_THRESHOLD pixels is treated as part of a click and does not start a drag.
const DRAG_THRESHOLD = 4;
// The `at` route parameter is updated after the viewport has been unchanged for ROUTE_UPDATE_DELAY_MS milliseconds.
const ROUTE_UPDATE_DELAY_MS = 100;

/**
 * Restrict a value to a closed interval.
 * @param {number} value
 * @param {number} minimum
 * @param {number} maximum
 * @returns {number}
 */
export function clampValue(value, minimum, maximum) {
  return Math.min(Math.max(value, minimum), maximum);
}

function convertClientToViewport(element, { clientX, clientY }) {
  const bounds = element.getBoundingClientRect();
  return { x: (clientX - bounds.left) / bounds.width, y: (clientY - bounds.top) / bounds.height };
}

function isInsideViewport({ x, y }) {
  return x >= 0 && x <= 1 && y >= 0 && y <= 1;
}

// Return the midpoint of the first two touches in viewport coordinates, and the distance between them in pixels. Return
// null if there are fewer than two touches.
function measurePinch(element, [firstTouch, secondTouch]) {
  if (!secondTouch) return null;
  const clientX = (firstTouch.clientX + secondTouch.clientX) / 2;
  const clientY = (firstTouch.clientY + secondTouch.clientY) / 2;
  return {
    midpoint: convertClientToViewport(element, { clientX, clientY }),
    distance: Math.hypot(firstTouch.clientX - secondTouch.clientX, firstTouch.clientY - secondTouch.clientY),
  };
}

/** The visible area of one map. It persists in the `at` route parameter, as CENTERX_CENTERY_SCALE. */
export class ZoomController {
  /** Whether the last mouse press became a drag, in which case its click event must be ignored. */
  wasDragged = false;

  #centerX;
  #centerY;
  #scale;
  #element;
  #redrawCallback;
  #animationFrameId = 0;
  #routeUpdateTimerId = 0;

  constructor() {
    const serializedViewport = getRouteParameters().at ?? "";
    const [centerX, centerY, scale] = serializedViewport.split("_").map(Number);
    if ([centerX, centerY, scale].every(Number.isFinite)) this.#setViewport(centerX, centerY, scale);
    else this.#setViewport(CENTER.x, CENTER.y, 1);
  }

  /**
   * Convert map coordinates to viewport coordinates.
   * @param {{x: number, y: number}} position
   * @returns {{x: number, y: number}} Values outside 0 to 1 are not visible.
   */
  toViewport({ x, y }) {
    return { x: (x - this.#centerX) * this.#scale + 0.5, y: (y - this.#centerY) * this.#scale + 0.5 };
  }

  /**
   * Create the buttons that zoom in, zoom out and reset the zoom.
   * @param {{x: number, y: number}} [targetPosition] Map coordinates. If they are visible, zooming in centres on them.
   * @returns {HTMLButtonElement[]}
   */
  createButtons(targetPosition) {
    const handleZoomIn = () => {
      const viewportTarget = targetPosition ? this.toViewport(targetPosition) : CENTER;
      this.#transformViewport(2, isInsideViewport(viewportTarget) ? viewportTarget : CENTER, CENTER);
    };
    return [
      createButton("+", handleZoomIn, { "aria-label": "Zoom in" }),
      createButton("−", () => this.#transformViewport(0.5, CENTER, CENTER), { "aria-label": "Zoom out" }),
      // A `factor` of 0 resets the zoom, because `#transformViewport` clamps the resulting scale to its minimum of 1.
      createButton("Reset zoom", () => this.#transformViewport(0, CENTER, CENTER)),
    ];
  }

  /**
   * Handle Ctrl+wheel, mouse drags and two-finger gestures on an element.
   * @param {SVGElement} element
   * @param {function()} redrawCallback Called after the viewport changes, at most once per animation frame.
   */
  addGestureListeners(element, redrawCallback) {
    this.#element = element;
    this.#redrawCallback = redrawCallback;
    this.#addWheelListener(element);
    this.#addMouseListeners(element);
    this.#addTouchListeners(element);
  }

  // Set the scale and the centre of the viewport. The centre is clamped so that the viewport stays inside the map.
  #setViewport(centerX, centerY, scale) {
    this.#scale = clampValue(scale, 1, MAX_SCALE);
    const halfExtent = 0.5 / this.#scale;
    this.#centerX = clampValue(centerX, halfExtent, 1 - halfExtent);
    this.#centerY = clampValue(centerY, halfExtent, 1 - halfExtent);
  }

  // Multiply the scale by `factor`, and move the content at `source` to `destination`, both in viewport coordinates.
  #transformViewport(factor, source, destination) {
    const newScale = clampValue(this.#scale * factor, 1, MAX_SCALE);
    const centerX = this.#centerX + (source.x - 0.5) / this.#scale - (destination.x - 0.5) / newScale;
    const centerY = this.#centerY + (source.y - 0.5) / this.#scale - (destination.y - 0.5) / newScale;
    this.#setViewport(centerX, centerY, newScale);
    this.#scheduleUpdate();
  }

  // Return the value of the `at` route parameter. Return undefined, which removes the parameter, if the scale is 1.
  #serializeViewport() {
    if (this.#scale === 1) return undefined;
    return [this.#centerX, this.#centerY, this.#scale].map((value) => Number(value.toFixed(4))).join("_");
  }

  #scheduleUpdate() {
    cancelAnimationFrame(this.#animationFrameId);
    this.#animationFrameId = requestAnimationFrame(this.#redrawCallback);
    clearTimeout(this.#routeUpdateTimerId);
    this.#routeUpdateTimerId = setTimeout(() => {
      if (this.#element.isConnected) replaceRouteParameters({ at: this.#serializeViewport() });
    }, ROUTE_UPDATE_DELAY_MS);
  }

  #addWheelListener(element) {
    const handleWheel = (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      const delta = clampValue(event.deltaY, -MAX_WHEEL_DELTA, MAX_WHEEL_DELTA);
      const pointerPosition = convertClientToViewport(element, event);
      this.#transformViewport(Math.exp(-delta / 100), pointerPosition, pointerPosition);
    };
    element.addEventListener("wheel", handleWheel, { passive: false });
  }

  #addMouseListeners(element) {
    // `previousEvent` is the last pointer event that was handled while the primary mouse button is held down. It is
    // null while the button is released.
    let previousEvent = null;
    element.addEventListener("pointerdown", (event) => {
      this.wasDragged = false;
      const isPrimaryMouseButton = event.pointerType === "mouse" && event.button === 0;
      previousEvent = isPrimaryMouseButton ? event : null;
      if (isPrimaryMouseButton) element.setPointerCapture(event.pointerId);
    });
    element.addEventListener("lostpointercapture", () => {
      previousEvent = null;
    });
    element.addEventListener("pointermove", (event) => {
      if (!previousEvent) return;
      const distance = Math.hypot(event.x - previousEvent.x, event.y - previousEvent.y);
      if (!this.wasDragged && distance < DRAG_THRESHOLD) return;
      this.wasDragged = true;
      const source = convertClientToViewport(element, previousEvent);
      const destination = convertClientToViewport(element, event);
      this.#transformViewport(1, source, destination);
      previousEvent = event;
    });
  }

  #addTouchListeners(element) {
    let previousPinch = null;
    const handleTouch = (event) => {
      const pinch = measurePinch(element, event.touches);
      if (pinch && event.cancelable) event.preventDefault();
      if (pinch && previousPinch) {
        const factor = pinch.distance / (previousPinch.distance || 1);
        this.#transformViewport(factor, previousPinch.midpoint, pinch.midpoint);
      }
      previousPinch = pinch;
    };
    for (const eventType of ["touchstart", "touchmove", "touchend", "touchcancel"]) {
      element.addEventListener(eventType, handleTouch, { passive: false });
    }
  }
}
