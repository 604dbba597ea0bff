// The colour schemes of the word map.

import { buildClusterFragment, formatClusterLabel } from "cuts.js";
import { reportData } from "data.js";
import { formatInteger } from "formatting.js";
import { buildClassFragment, formatClassLabel } from "links.js";
import { createParameterSelect, getRouteParameters } from "router.js";

/**
 * @typedef {Object} ColorScheme
 * @property {function(): string} getTitle Returns the title of the map.
 * @property {function(import("lexicon.js").WordEntry): (string|undefined)} getColor Returns a word's colour, or
 *   undefined for DEFAULT_POINT_COLOR.
 * @property {function(): import("plots.js").LegendEntry[]} getLegend Returns the entries of the legend.
 */

/** The grey of the words to which a scheme assigns no colour. */
export const DEFAULT_POINT_COLOR = "#d9d9d9";
// FREQUENCY_COLORS[i] is the colour of the words whose count is at least 10 ** i and less than 10 ** (i + 1). The last
// colour also applies to all higher counts.
const FREQUENCY_COLORS = ["#d8c818", "#7ad151", "#22a884", "#2a788e", "#414487", "#440154"];

function createClassLegendEntry({ class: classId, color }) {
  return { color, label: formatClassLabel(classId), href: buildClassFragment(classId) };
}

function createClusterLegendEntry(cluster) {
  return { color: cluster.color, label: formatClusterLabel(cluster), href: buildClusterFragment(cluster) };
}

function createClassScheme() {
  return {
    getTitle: () => "Words by class",
    getColor: (entry) => reportData.classes[entry.class]?.color,
    getLegend: () => reportData.classes.map(createClassLegendEntry),
  };
}

/**
 * Create the scheme that colours only the words of one class.
 * @param {number} classId
 * @returns {ColorScheme}
 */
export function createSingleClassScheme(classId) {
  const wordClass = reportData.classes[classId];
  return {
    getTitle: () => `The words of class ${formatClassLabel(classId)}`,
    getColor: (entry) => (entry.class === classId ? wordClass.color : undefined),
    getLegend: () => [createClassLegendEntry(wordClass), { color: DEFAULT_POINT_COLOR, label: "other classes" }],
  };
}

/**
 * Create the scheme that colours each word of a cut's word set by its cluster.
 * @param {import("cuts.js").Cut} cut
 * @returns {ColorScheme}
 */
export function createClusterScheme(cut) {
  return {
    getTitle: () => `Words coloured by cluster: ${cut.title}`,
    getColor: (entry) => cut.clusterByWordId.get(entry.id)?.color,
    getLegend: () => [
      ...cut.clusters.map(createClusterLegendEntry),
      { color: DEFAULT_POINT_COLOR, label: `outside ${cut.words}` },
    ],
  };
}

function buildTagLegend() {
  const { tagColors, otherTagColor } = reportData;
  const allPairs = Object.entries(tagColors);
  const legendPairs = allPairs.filter(([, color]) => color !== otherTagColor).sort();
  if (legendPairs.length < allPairs.length) legendPairs.push(["other tags", otherTagColor]);
  legendPairs.push(["no tag", DEFAULT_POINT_COLOR]);
  return legendPairs.map(([label, color]) => ({ color, label }));
}

function createTagScheme() {
  return {
    getTitle: () => "Words by their most frequent tag",
    getColor: (entry) => reportData.tagColors[entry.tag],
    getLegend: buildTagLegend,
  };
}

function getFrequencyColor(entry) {
  const digitCount = String(entry.count).length;
  return FREQUENCY_COLORS[Math.min(digitCount, FREQUENCY_COLORS.length) - 1];
}

function createFrequencyScheme() {
  return {
    getTitle: () => "Words by their count",
    getColor: getFrequencyColor,
    getLegend: () => FREQUENCY_COLORS.map((color, power) => ({ color, label: `from ${formatInteger(10 ** power)}` })),
  };
}

/**
 * Create the scheme that the `colour` route parameter selects. The default is the first available scheme.
 * @param {import("cuts.js").Cut} cut The cut for the "cluster" scheme.
 * @returns {ColorScheme & {name: string, control: HTMLElement}} The scheme, its name, and the menu that changes it.
 */
export function createSelectedScheme(cut) {
  const schemeFactories = new Map();
  if (reportData.classes.length > 0) schemeFactories.set("class", createClassScheme);
  schemeFactories.set("cluster", createClusterScheme);
  if (Object.keys(reportData.tagColors).length > 0) schemeFactories.set("tag", createTagScheme);
  schemeFactories.set("frequency", createFrequencyScheme);

  const options = [...schemeFactories.keys()];
  const requestedName = getRouteParameters().colour;
  const name = schemeFactories.has(requestedName) ? requestedName : options[0];
  const control = createParameterSelect({ name: "colour", label: "Colour by", options, selectedOption: name });
  const createScheme = schemeFactories.get(name);
  return { ...createScheme(cut), name, control };
}
