// The clusters view (#view=clusters): the clusters of the selected cut, details of one cluster, and all cuts' scores.

import { createClusterScheme } from "color_schemes.js";
import {
  createClusterLink,
  createClusterWordList,
  createCutControls,
  cutRows,
  formatClusterLabel,
  getClusterFileName,
  loadSelectedCut,
} from "cuts.js";
import { reportData, sumBy } from "data.js";
import { createSwatch, createToolbar, renderTemplate } from "dom.js";
import { formatDecimal, formatPercent, formatQuantity } from "formatting.js";
import { createWordLinks } from "links.js";
import {
  createDownloadButton,
  createDownloadColumns,
  createGroupColumn,
  createNumberColumn,
  createTable,
  createTextColumn,
} from "tables.js";
import { createTransitionGraph } from "transition_graph.js";
import { createWordMap } from "word_map.js";

// The maximum number of clusters in a table of outgoing or incoming transitions.
const MAX_TRANSITION_ROW_COUNT = 6;
const DISPLAYED_WORD_COUNT = 8;
// The map labels the PRIORITY_LABEL_COUNT most frequent words of the selected cluster before any other word.
const PRIORITY_LABEL_COUNT = 5;
const SCORE_HEADINGS = {
  ari: "ARI",
  nmi: "NMI",
  purity: "Purity",
  successors: "ARI, successors alone",
  control: "ARI, untrained",
};

function formatScore(score) {
  return formatDecimal(score, 3);
}

function formatOptionalPercent(fraction) {
  return fraction === null ? "" : formatPercent(fraction);
}

// Create a table of transitions. Each row has either a `cluster`, or an `otherLabel` such as "other clusters" if it
// sums the unlisted transitions. `massHeading` is the heading of the column `mass`.
function createTransitionTable(cut, fileName, rows, massHeading) {
  return createTable(fileName, rows, [
    createGroupColumn("Cluster", "cluster", formatClusterLabel, createClusterLink),
    createNumberColumn(massHeading, "mass", formatPercent),
    createNumberColumn(`Of those within ${cut.words}`, "share", formatOptionalPercent),
  ]);
}

// Return one row for each of the strongest transitions from `cluster`, followed by rows for the remaining SR mass: one
// for the unlisted clusters, if there are any, and one for the words outside the word set.
function listOutgoingRows(cut, cluster) {
  const transitions = cut.transitions.filter(({ source }) => source === cluster).slice(0, MAX_TRANSITION_ROW_COUNT);
  const rows = transitions.map((transition) => ({ ...transition, cluster: transition.target }));
  if (transitions.length === MAX_TRANSITION_ROW_COUNT && cut.clusters.length > MAX_TRANSITION_ROW_COUNT) {
    rows.push({
      otherLabel: "other clusters",
      mass: Math.max(cluster.internalMass - sumBy(transitions, "mass"), 0),
      share: Math.max(1 - sumBy(transitions, "share"), 0),
    });
  }
  rows.push({ otherLabel: `words outside ${cut.words}`, mass: Math.max(1 - cluster.internalMass, 0) });
  return rows;
}

function listIncomingRows(cut, cluster) {
  const transitions = cut.transitions.filter(({ target }) => target === cluster).slice(0, MAX_TRANSITION_ROW_COUNT);
  return transitions.map((transition) => ({ ...transition, cluster: transition.source }));
}

function createClusterTable(cut) {
  const table = createTable(`${cut.fileName}-clusters`, cut.clusters, [
    { heading: "Cluster", getValue: (cluster) => cluster.id, renderCell: (cluster) => createClusterLink(cluster, 0) },
    ...createDownloadColumns("tag", "purity"),
    {
      heading: "Most frequent words",
      getValue: (cluster) => cluster.members.map((entry) => entry.word).join(" "),
      renderCell: (cluster) => createWordLinks(cluster.members.slice(0, DISPLAYED_WORD_COUNT)),
    },
    {
      heading: "Words",
      getValue: (cluster) => cluster.members.length,
      renderCell: (cluster) => cluster.members.length,
      cssClass: "number",
    },
  ]);
  const wordRows = cut.clusters.flatMap(({ id, members }) => members.map((entry) => ({ ...entry, cluster: id })));
  const wordColumns = createDownloadColumns("word", "cluster", "count", "tag");
  const wordsButton = createDownloadButton(`${cut.fileName}-words`, wordRows, wordColumns, "Save words");
  return [table, createToolbar(wordsButton)];
}

function createScoreTable(fileName, rows) {
  const scoreKeys = Object.keys(SCORE_HEADINGS).filter((key) => key in reportData.cuts);
  return createTable(fileName, rows, [
    createTextColumn("Word set", "words"),
    createTextColumn("Algorithm", "algorithm"),
    createNumberColumn("γ", "gamma", String),
    createNumberColumn("k", "k"),
    ...scoreKeys.map((key) => createNumberColumn(SCORE_HEADINGS[key], key, formatScore)),
  ]);
}

function formatScoreSlots(cut) {
  if (cut.ari === null) return {};
  const slots = { ari: formatScore(cut.ari), nmi: formatScore(cut.nmi), purity: formatScore(cut.purity) };
  if (Number.isFinite(cut.ari_min)) slots.ariRange = `${formatScore(cut.ari_min)} to ${formatScore(cut.ari_max)}`;
  return slots;
}

/**
 * Render the clusters view, or the not-found view if the selected cut has no such cluster.
 * @param {{cluster?: string}} parameters The route parameters. The default cluster is 0.
 * @returns {Promise<DocumentFragment>}
 */
export async function renderClustersView(parameters) {
  const cut = await loadSelectedCut();
  const requestedId = parameters.cluster ?? "0";
  const cluster = cut.clusters.find((candidate) => String(candidate.id) === requestedId);
  if (!cluster) return renderTemplate("not-found-view", { description: `cluster: ${requestedId}` });
  const fileName = getClusterFileName(cut, cluster);
  const scoredCuts = cutRows.filter((row) => row.ari !== null);
  const mainCuts = scoredCuts.filter((row) => row.k === reportData.wordSets[row.words].k);
  const view = renderTemplate("clusters-view", {
    cutControls: createCutControls(cut),
    wordSetSize: formatQuantity(cut.clusterByWordId.size, "word"),
    wordSetName: cut.words,
    k: cut.k,
    ...formatScoreSlots(cut),
    transitionGraph: createTransitionGraph(cut, cluster),
    heading: [createSwatch(cluster.color), `Cluster ${formatClusterLabel(cluster)}`],
    clusterSize: formatQuantity(cluster.members.length, "word"),
    majorityTag: cluster.tag,
    majorityPercent: formatPercent(cluster.purity),
    outgoingTable: createTransitionTable(
      cut,
      `${fileName}-followed-by`,
      listOutgoingRows(cut, cluster),
      "Of all its successors",
    ),
    incomingTable: createTransitionTable(
      cut,
      `${fileName}-follows`,
      listIncomingRows(cut, cluster),
      "Of all their successors",
    ),
    memberList: createClusterWordList(cut, cluster),
    clusterTable: createClusterTable(cut),
    wordMap: createWordMap({
      fileName: `${cut.fileName}-map`,
      colorScheme: createClusterScheme(cut),
      priorityEntries: cluster.members.slice(0, PRIORITY_LABEL_COUNT),
    }),
    mainScoreTable: createScoreTable("cluster-scores", mainCuts),
    fullScoreTable: createScoreTable("cluster-scores-at-every-k", scoredCuts),
  });
  if (parameters.cluster) view.querySelector("#cluster h2").classList.add("focus-target");
  return view;
}
