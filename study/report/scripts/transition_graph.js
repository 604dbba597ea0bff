// The directed graph of the strongest transitions between the clusters of a cut.

import { buildClusterFragment, formatClusterLabel } from "cuts.js";
import { createSvgElement } from "dom.js";
import { drawLabel, LabelLayout } from "plot_labels.js";
import { createPlot, createPlotLink } from "plots.js";

// Lengths are in pixels. Each cluster is drawn in a separate row of at least ROW_HEIGHT, which guarantees space for its
// label.
const ROW_HEIGHT = 17;
const MIN_INNER_HEIGHT = 300;
const MARGIN = 14;
const OUTGOING_COLOR = "#1c1c1c";
const INCOMING_COLOR = "#e08a00";
const DEFAULT_EDGE_COLOR = "#d3d7dd";

// Draw an arrow from `source` to `target` as a quadratic Bézier curve. The curvature keeps the two opposite arrows
// between a pair of clusters from overlapping.
function drawArrow(source, target, fraction, color) {
  const controlX = (source.x + target.x) / 2 + (target.y - source.y) / 10;
  const controlY = (source.y + target.y) / 2 - (target.x - source.x) / 10;
  const angle = Math.atan2(target.y - controlY, target.x - controlX);
  const cosine = Math.cos(angle);
  const sine = Math.sin(angle);
  // `formatPoint` returns the SVG coordinates of the point that lies `distance` pixels before the centre of `target`
  // along the arrow's axis, and `sideOffset` pixels perpendicular to that axis.
  const formatPoint = (distance, sideOffset = 0) => {
    const x = target.x - distance * cosine - sideOffset * sine;
    const y = target.y - distance * sine + sideOffset * cosine;
    return `${x} ${y}`;
  };
  const strokeWidth = 0.8 + 4 * fraction;
  const headLength = 5 + 1.5 * strokeWidth;
  const headHalfWidth = headLength / 2.4;
  const tipDistance = target.radius + 1;
  const baseDistance = tipDistance + headLength;
  const shaftPath = `M${source.x} ${source.y}Q${controlX} ${controlY} ${formatPoint(baseDistance)}`;
  const headCorners = [
    formatPoint(tipDistance),
    formatPoint(baseDistance, headHalfWidth),
    formatPoint(baseDistance, -headHalfWidth),
  ];
  return [
    createSvgElement("path", { d: shaftPath, fill: "none", stroke: color, "stroke-width": strokeWidth }),
    createSvgElement("path", { d: `M${headCorners.join("L")}Z`, fill: color }),
  ];
}

function getEdgeColor({ source, target }, selectedCluster) {
  if (source === selectedCluster) return OUTGOING_COLOR;
  if (target === selectedCluster) return INCOMING_COLOR;
  return DEFAULT_EDGE_COLOR;
}

// Return the edges between different clusters. The edges from or to `selectedCluster` come last, so that they are drawn
// on top.
function listEdges(cut, selectedCluster) {
  const edges = cut.transitions.filter(({ top, source, target }) => top && source !== target);
  const isHighlighted = ({ source, target }) => source === selectedCluster || target === selectedCluster;
  return [...edges.filter((edge) => !isHighlighted(edge)), ...edges.filter(isHighlighted)];
}

function drawNode(cluster, point, labelLayout) {
  const circle = createSvgElement("circle", {
    cx: point.x,
    cy: point.y,
    r: point.radius,
    fill: cluster.color,
    stroke: point.isBold ? "black" : "white",
    "stroke-width": point.isBold ? 2 : 1,
  });
  const tooltip = createSvgElement("title", {}, formatClusterLabel(cluster, 6));
  const label = labelLayout.addLabel(point);
  return createPlotLink(buildClusterFragment(cluster), tooltip, circle, drawLabel(label));
}

function drawGraph(cut, selectedCluster, width) {
  const height = Math.max(cut.clusters.length * ROW_HEIGHT, MIN_INNER_HEIGHT) + 2 * MARGIN;
  const maxClusterSize = Math.max(...cut.clusters.map((cluster) => cluster.members.length));
  const points = cut.clusters.map((cluster) => ({
    x: MARGIN + cluster.x * (width - 2 * MARGIN),
    y: MARGIN + cluster.y * (height - 2 * MARGIN),
    radius: 3.5 + 5 * Math.sqrt(cluster.members.length / maxClusterSize),
    text: formatClusterLabel(cluster, 2),
    isBold: cluster === selectedCluster,
  }));
  const labelLayout = new LabelLayout(width, height);
  const nodes = cut.clusters.map((cluster) => drawNode(cluster, points[cluster.id], labelLayout));
  const arrows = listEdges(cut, selectedCluster).map((edge) =>
    drawArrow(points[edge.source.id], points[edge.target.id], edge.share, getEdgeColor(edge, selectedCluster)),
  );
  return { height, elements: [arrows, nodes] };
}

/**
 * Create the plot of a cut's transition graph.
 * @param {import("cuts.js").Cut} cut
 * @param {import("cuts.js").Cluster} selectedCluster The cluster whose node and edges are highlighted.
 * @returns {HTMLElement}
 */
export function createTransitionGraph(cut, selectedCluster) {
  return createPlot({
    fileName: `${cut.fileName}-transitions`,
    getTitle: () => `Transitions between clusters: ${cut.title}`,
    drawContent: (width) => drawGraph(cut, selectedCluster, width),
    getLegend: () => [
      { color: OUTGOING_COLOR, label: `from cluster ${selectedCluster.id}` },
      { color: INCOMING_COLOR, label: `to cluster ${selectedCluster.id}` },
      { color: DEFAULT_EDGE_COLOR, label: `others; width shows the share within ${cut.words}` },
    ],
  });
}
