// Cuts of the consensus clustering. A cut partitions one word set into k clusters, for one algorithm and one γ.

import { getRows, loadPayload, reportData } from "data.js";
import { createElement } from "dom.js";
import { entriesById } from "lexicon.js";
import { createGroupLink, formatGroupLabel } from "links.js";
import { buildFragment, createParameterSelect, getRouteParameters } from "router.js";
import { createWordList } from "tables.js";

/**
 * @typedef {Object} Cluster
 * @property {number} id The cluster's index within its cut.
 * @property {import("lexicon.js").WordEntry[]} members Its words, most frequent first.
 * @property {?string} tag Its majority tag.
 * @property {?number} purity The fraction of its words that have `tag`.
 * @property {string} color
 * @property {number} x Its horizontal position in the transition graph, from 0 to 1.
 * @property {number} y Its vertical position in the transition graph, from 0 to 1.
 * @property {number} internalMass The fraction of its SR mass that falls within the word set.
 */

/**
 * @typedef {Object} Cut An element of `cutRows` (`words`, `algorithm`, `gamma`, `k` and the scores) with its data.
 * @property {Cluster[]} clusters
 * @property {Map<number, Cluster>} clusterByWordId
 * @property {Object[]} transitions `source`, `target`, `mass`, `share` and `top`, by descending `mass`.
 * @property {Object[]} controls The argument of `createParameterSelect` for each of CUT_PARAMETERS.
 * @property {string} title Describes the cut in the title of a plot.
 * @property {string} fileName Identifies the cut in the name of a download.
 */

// The route parameters that select a cut. The value of each parameter restricts the options of the parameters after it.
const CUT_PARAMETERS = [
  { name: "words", label: "Word set", dependentParameters: ["k", "cluster"] },
  { name: "algorithm", label: "Algorithm", dependentParameters: ["cluster"] },
  { name: "gamma", label: "γ", dependentParameters: ["cluster"] },
  { name: "k", label: "k", dependentParameters: ["cluster"] },
];

/** The parameters and scores of every cut. The payload `cut-N` holds the clusters of `cutRows[N]`. */
export const cutRows = getRows(reportData.cuts);

// Return the element of `cutRows` that `routeParameters` selects, and the menu definition for each of CUT_PARAMETERS. A
// missing or invalid parameter defaults to its first option, except that `k` defaults to the word set's main number of
// clusters.
function resolveCutParameters(routeParameters) {
  const controls = [];
  let matchingRows = cutRows;
  for (const parameter of CUT_PARAMETERS) {
    const { name } = parameter;
    const options = [...new Set(matchingRows.map((row) => row[name]))];
    const defaultOption = name === "k" ? reportData.wordSets[matchingRows[0].words].k : options[0];
    const selectedOption = options.find((option) => String(option) === routeParameters[name]) ?? defaultOption;
    matchingRows = matchingRows.filter((row) => row[name] === selectedOption);
    controls.push({ ...parameter, options, selectedOption });
  }
  return { cutRow: matchingRows[0], controls };
}

/**
 * Load the cut that the current route parameters select.
 * @returns {Promise<Cut>}
 */
export async function loadSelectedCut() {
  const { cutRow, controls } = resolveCutParameters(getRouteParameters());
  const payload = await loadPayload(`cut-${cutRows.indexOf(cutRow)}`);
  const clusters = getRows(payload.clusters).map((row, id) => ({ ...row, id, members: [] }));
  const clusterByWordId = new Map();
  for (const [index, wordId] of reportData.wordSets[cutRow.words].wordIds.entries()) {
    clusterByWordId.set(wordId, clusters[payload.clusterIds[index]]);
  }
  for (const [wordId, cluster] of clusterByWordId) cluster.members.push(entriesById[wordId]);
  const transitions = getRows(payload.transitions).map((row) => ({
    ...row,
    source: clusters[row.source],
    target: clusters[row.target],
  }));
  const { words, algorithm, gamma, k } = cutRow;
  return {
    ...cutRow,
    clusters,
    clusterByWordId,
    transitions,
    controls,
    title: `${words}, ${algorithm}, γ = ${gamma}, k = ${k}`,
    fileName: `${words}-${algorithm}-gamma${gamma}-k${k}`,
  };
}

/**
 * Create the menus that select another cut. The algorithm menu is omitted if it would have one option.
 * @param {Cut} cut
 * @returns {HTMLDivElement}
 */
export function createCutControls(cut) {
  const visibleControls = cut.controls.filter(({ name, options }) => name !== "algorithm" || options.length > 1);
  return createElement("div", { class: "controls" }, visibleControls.map(createParameterSelect));
}

/**
 * Format a cluster's label, as in "4 NOUN: year time people".
 * @param {Cluster} cluster
 * @param {number} [wordCount] The number of its most frequent words to include.
 * @returns {string}
 */
export function formatClusterLabel({ id, tag, members }, wordCount = 3) {
  const words = members.slice(0, wordCount).map((entry) => entry.word);
  return formatGroupLabel(id, tag, words);
}

/**
 * Build the URL fragment that selects a cluster of the current cut.
 * @param {Cluster} cluster
 * @returns {string}
 */
export function buildClusterFragment(cluster) {
  return buildFragment({ view: "clusters", cluster: cluster.id });
}

/**
 * Create a link to a cluster, with its colour swatch and label.
 * @param {Cluster} cluster
 * @param {number} [wordCount] As for `formatClusterLabel`.
 * @returns {HTMLAnchorElement}
 */
export function createClusterLink(cluster, wordCount) {
  return createGroupLink(buildClusterFragment(cluster), cluster.color, formatClusterLabel(cluster, wordCount));
}

/**
 * Return the name that the downloads of a cluster start with.
 * @param {Cut} cut
 * @param {Cluster} cluster
 * @returns {string}
 */
export function getClusterFileName(cut, cluster) {
  return `${cut.fileName}-cluster-${cluster.id}`;
}

/**
 * Create the list of a cluster's words, with its download button.
 * @param {Cut} cut
 * @param {Cluster} cluster
 * @returns {import("dom.js").Content}
 */
export function createClusterWordList(cut, cluster) {
  return createWordList(getClusterFileName(cut, cluster), cluster.members, ["word", "count", "tag"]);
}
