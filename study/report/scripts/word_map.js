// The word map: a zoomable scatter plot of the two-dimensional layout. Lengths are in pixels.

import { DEFAULT_POINT_COLOR } from "color_schemes.js";
import { getRows, reportData } from "data.js";
import { createSvgElement, renderTemplate } from "dom.js";
import { entriesById } from "lexicon.js";
import { drawLabel, drawLeaderLine, LABEL_HEIGHT, LabelLayout } from "plot_labels.js";
import { createPlot } from "plots.js";
import { buildFragment, navigateToFragment } from "router.js";
import { clampValue, ZoomController } from "zoom.js";

const MARGIN = 10;
// The map has at most one label per AREA_PER_LABEL square pixels.
const AREA_PER_LABEL = 4000;
const LABEL_PADDING = 14;
// The pointer selects the nearest point within HIT_RADIUS pixels.
const HIT_RADIUS = 10;
// If the label of the selected word or of a priority word does not fit next to its point, it is tried at each distance
// in LEADER_LINE_LENGTHS.
const LEADER_LINE_LENGTHS = [22, 38, 56, 76];
const HIGHLIGHT_STYLE = { isBold: true, radius: 7 };
const PRIORITY_STYLE = { radius: 8 };

// `positionByWordId` maps each word id to its layout coordinates, most frequent word first. `y` is inverted because
// SVG's y axis points down.
const positionByWordId = new Map();
for (const { id, x, y } of getRows(reportData.mapCoordinates ?? {})) {
  positionByWordId.set(id, { entry: entriesById[id], x, y: 1 - y });
}

function computeVisiblePoints(zoomController, width, height, getColor) {
  const points = [];
  for (const position of positionByWordId.values()) {
    const viewportPosition = zoomController.toViewport(position);
    const x = MARGIN + viewportPosition.x * (width - 2 * MARGIN);
    const y = MARGIN + viewportPosition.y * (height - 2 * MARGIN);
    const { entry } = position;
    if (x > 0 && x < width && y > 0 && y < height) {
      points.push({ x, y, entry, text: entry.word, radius: 1, color: getColor(entry) ?? DEFAULT_POINT_COLOR });
    }
  }
  return points;
}

function computePointDiameter(plotArea, pointCount) {
  return clampValue(0.5 * Math.sqrt(plotArea / pointCount), 2.2, 7);
}

// Sort the group of points with DEFAULT_POINT_COLOR first, and the other groups by descending point count, so that
// small groups are drawn on top.
function compareColorGroups([firstColor, firstPoints], [secondColor, secondPoints]) {
  if (firstColor === DEFAULT_POINT_COLOR) return -1;
  if (secondColor === DEFAULT_POINT_COLOR) return 1;
  return secondPoints.length - firstPoints.length;
}

// Draw one <path> per colour, which renders much faster than one element per word. Each point is a very short line
// segment with round caps.
function drawPoints(points, plotArea) {
  const colorGroups = [...Map.groupBy(points, (point) => point.color)].sort(compareColorGroups);
  const coloredPointCount = points.filter((point) => point.color !== DEFAULT_POINT_COLOR).length;
  return colorGroups.map(([color, groupPoints]) => {
    const segments = groupPoints.map(({ x, y }) => `M${x.toFixed(1)} ${y.toFixed(1)}h.01`);
    const pointCount = color === DEFAULT_POINT_COLOR ? points.length : coloredPointCount;
    return createSvgElement("path", {
      d: segments.join(""),
      stroke: color,
      "stroke-width": computePointDiameter(plotArea, pointCount),
      "stroke-linecap": "round",
      fill: "none",
    });
  });
}

// Label `selectedEntry` first, then `priorityEntries`, then coloured points by descending frequency.
function computeLabels(points, width, height, selectedEntry, priorityEntries) {
  const layout = new LabelLayout(width, height);
  const requiredEntries = [selectedEntry, ...priorityEntries];
  for (const entry of requiredEntries) {
    const point = points.find((candidate) => candidate.entry === entry);
    const style = entry === selectedEntry ? HIGHLIGHT_STYLE : PRIORITY_STYLE;
    if (point) layout.addLabel({ ...point, ...style }, { distances: LEADER_LINE_LENGTHS });
  }
  const maxLabelCount = (width * height) / AREA_PER_LABEL;
  for (const point of points) {
    if (layout.labels.length >= maxLabelCount) break;
    if (point.color === DEFAULT_POINT_COLOR || requiredEntries.includes(point.entry)) continue;
    layout.addLabel(point, { padding: LABEL_PADDING });
  }
  return layout.labels;
}

function drawHighlightCircle({ x, y }) {
  return createSvgElement("circle", { cx: x, cy: y, r: 6, fill: "none", stroke: "black", "stroke-width": 2 });
}

function isInsideLabel(label, x, y) {
  return x >= label.x && x <= label.x + label.width && Math.abs(y - label.y) <= LABEL_HEIGHT / 2;
}

// Return the point whose label is under the pointer, or else the nearest point within HIT_RADIUS, or else undefined.
function findPointAtPointer(event, { points, labels }) {
  const bounds = event.currentTarget.getBoundingClientRect();
  // The <svg> has a border of 1 pixel.
  const x = event.clientX - bounds.left - 1;
  const y = event.clientY - bounds.top - 1;
  const label = labels.find((candidate) => isInsideLabel(candidate, x, y));
  if (label) return label.point;
  const getDistance = (point) => Math.hypot(point.x - x, point.y - y);
  const nearbyPoints = points.filter((point) => getDistance(point) < HIT_RADIUS);
  return nearbyPoints.sort((first, second) => getDistance(first) - getDistance(second))[0];
}

function drawHoverMarker(point, { width, height }) {
  const layout = new LabelLayout(width, height);
  const label = layout.addLabel({ ...point, ...HIGHLIGHT_STYLE }, { distances: LEADER_LINE_LENGTHS.slice(0, 1) });
  return label ? [drawHighlightCircle(point), ...drawLabel(label)] : [];
}

// Highlight the word under the pointer, and open its view on a click. `getScene` returns the points, labels and size of
// the displayed map.
function addPointerListeners(svgElement, zoomController, getScene) {
  const hoverMarker = createSvgElement("g", { class: "hover-marker" });
  svgElement.addEventListener("mousemove", (event) => {
    const point = findPointAtPointer(event, getScene());
    const markerElements = point ? drawHoverMarker(point, getScene()) : [];
    hoverMarker.replaceChildren(...markerElements);
    svgElement.append(hoverMarker);
    svgElement.style.cursor = point ? "pointer" : "";
  });
  svgElement.addEventListener("mouseleave", () => hoverMarker.remove());
  svgElement.addEventListener("click", (event) => {
    if (zoomController.wasDragged) return;
    const point = findPointAtPointer(event, getScene());
    if (point) navigateToFragment(buildFragment({ word: point.entry.word }));
  });
}

/**
 * Create the map section of a view. If the run has no layout, it contains only a notice.
 * @param {Object} options
 * @param {string} options.fileName The name of the map's downloads.
 * @param {import("color_schemes.js").ColorScheme} options.colorScheme
 * @param {import("lexicon.js").WordEntry} [options.selectedEntry] A word to circle and label in bold.
 * @param {import("lexicon.js").WordEntry[]} [options.priorityEntries] Words to label before all others.
 * @returns {DocumentFragment}
 */
export function createWordMap({ fileName, colorScheme, selectedEntry, priorityEntries = [] }) {
  if (!reportData.mapCoordinates) return renderTemplate("map");
  const zoomController = new ZoomController();
  let displayedScene;

  const drawContent = (width) => {
    const height = Math.round(clampValue(0.8 * width, 340, 560));
    const points = computeVisiblePoints(zoomController, width, height, colorScheme.getColor);
    const labels = computeLabels(points, width, height, selectedEntry, priorityEntries);
    // Update `displayedScene`, which hit testing uses, only when drawing at the page's width. A download also calls
    // `drawContent`, with a different width.
    if (width === figure.clientWidth) displayedScene = { points, labels, width, height };
    const circles = points.filter((point) => point.entry === selectedEntry).map(drawHighlightCircle);
    const elements = [drawPoints(points, width * height), labels.map(drawLeaderLine), circles, labels.map(drawLabel)];
    return { height, elements };
  };

  const titleSuffix = selectedEntry ? `, with “${selectedEntry.word}” circled` : "";
  const figure = createPlot({
    fileName,
    getTitle: () => colorScheme.getTitle() + titleSuffix,
    subtitle: `Positions: ${reportData.mapDescription}`,
    getLegend: colorScheme.getLegend,
    drawContent,
    buttons: zoomController.createButtons(positionByWordId.get(selectedEntry?.id)),
  });
  const svgElement = figure.firstChild;
  zoomController.addGestureListeners(svgElement, figure.redraw);
  addPointerListeners(svgElement, zoomController, () => displayedScene);
  return renderTemplate("map", { plot: figure, colorControl: colorScheme.control });
}
