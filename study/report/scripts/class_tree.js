// The dendrogram of the classes. Each class's `path` is the string of 0s and 1s that leads from the root to its leaf.

import { reportData } from "data.js";
import { createSvgElement } from "dom.js";
import { buildClassFragment, formatClassLabel } from "links.js";
import { drawText, truncateText } from "plot_labels.js";
import { createPlot, createPlotLink } from "plots.js";

// The height of one leaf, in pixels.
const ROW_HEIGHT = 19;
// The class view displays the largest subtree that contains the selected class and has at most MAX_SUBTREE_LEAF_COUNT
// leaves.
const MAX_SUBTREE_LEAF_COUNT = 40;
const LABEL_WORD_COUNT = 8;

function filterByPathPrefix(classes, pathPrefix) {
  return classes.filter((wordClass) => wordClass.path.startsWith(pathPrefix));
}

function getRowCenter(rowIndex) {
  return (rowIndex + 0.5) * ROW_HEIGHT;
}

// Build the tree node at `path`, whose leaves are `classes`. `displayedClasses` lists all leaves of the plot in row
// order. In the result, `height` is the number of edges to the node's deepest leaf, and `y` is in pixels.
function buildNode(path, classes, displayedClasses) {
  if (classes.length === 1) {
    return { path, children: [], height: 0, y: getRowCenter(displayedClasses.indexOf(classes[0])) };
  }
  const children = [`${path}0`, `${path}1`].map((childPath) =>
    buildNode(childPath, filterByPathPrefix(classes, childPath), displayedClasses),
  );
  return {
    path,
    children,
    height: 1 + Math.max(children[0].height, children[1].height),
    y: (children[0].y + children[1].y) / 2,
  };
}

// Draw the edges below `node` recursively, and highlight those that lead to `selectedClass`.
function drawEdges(node, getNodeX, selectedClass) {
  return node.children.map((child) => {
    const isHighlighted = selectedClass?.path.startsWith(child.path);
    const edge = createSvgElement("path", {
      d: `M${getNodeX(node)} ${node.y}V${child.y}H${getNodeX(child)}`,
      fill: "none",
      stroke: isHighlighted ? "#1c1c1c" : "#9aa3ae",
      "stroke-width": isHighlighted ? 2 : 1,
    });
    return [edge, drawEdges(child, getNodeX, selectedClass)];
  });
}

function drawTree(root, displayedClasses, selectedClass, width) {
  const leafX = Math.min(0.3 * width, 18 * root.height) + 6;
  const getNodeX = (node) => leafX - ((leafX - 4) * node.height) / root.height;
  const leaves = displayedClasses.map((wordClass, rowIndex) => {
    const y = getRowCenter(rowIndex);
    const isSelected = wordClass === selectedClass;
    const label = truncateText(formatClassLabel(wordClass.class, LABEL_WORD_COUNT), width - leafX - 12, isSelected);
    const marker = createSvgElement("circle", { cx: leafX, cy: y, r: 5, fill: wordClass.color });
    return createPlotLink(buildClassFragment(wordClass.class), marker, drawText(leafX + 10, y, label, isSelected));
  });
  return { height: displayedClasses.length * ROW_HEIGHT, elements: [drawEdges(root, getNodeX, selectedClass), leaves] };
}

// Return the path of the subtree to display. Descend from the root towards `selectedClass` until the subtree has at
// most MAX_SUBTREE_LEAF_COUNT leaves, or until the next subtree would be a single leaf.
function findSubtreePath(selectedClass) {
  const countLeaves = (pathPrefix) => filterByPathPrefix(reportData.classes, pathPrefix).length;
  let path = "";
  while (countLeaves(path) > MAX_SUBTREE_LEAF_COUNT) {
    const childPath = selectedClass.path.slice(0, path.length + 1);
    if (countLeaves(childPath) <= 1) break;
    path = childPath;
  }
  return path;
}

/**
 * Create the plot of the class tree.
 * @param {Object} [selectedClass] An element of `reportData.classes` to highlight. With it, a large tree is reduced to
 *   a subtree that contains the class.
 * @returns {HTMLElement}
 */
export function createClassTree(selectedClass) {
  const rootPath = selectedClass ? findSubtreePath(selectedClass) : "";
  const displayedClasses = filterByPathPrefix(reportData.classes, rootPath);
  const root = buildNode(rootPath, displayedClasses, displayedClasses);
  const titlePrefix = rootPath ? `A subtree with ${displayedClasses.length} of the` : "The tree of the";
  return createPlot({
    fileName: selectedClass ? `class-${selectedClass.class}-tree` : "class-tree",
    getTitle: () => `${titlePrefix} ${reportData.classes.length} classes`,
    drawContent: (width) => drawTree(root, displayedClasses, selectedClass, width),
  });
}
