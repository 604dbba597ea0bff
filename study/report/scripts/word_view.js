// The word view (#word=could): the word's senses, examples, ranked lists and cluster, with the map.

import { createAnnotationInput, createDraftStatus } from "annotation_inputs.js";
import { createSenseTarget } from "annotations.js";
import { createSelectedScheme } from "color_schemes.js";
import { createClusterLink, createClusterWordList, createCutControls, loadSelectedCut } from "cuts.js";
import { isExamplesFileMissing, listPayloadNames, reportData } from "data.js";
import { createElement, createIsolatedText, joinNodes, renderTemplate } from "dom.js";
import { createExampleTable, loadWordExamples } from "examples.js";
import { formatDecimal, formatPercent, formatQuantity } from "formatting.js";
import { findEntry, getSenses, isInVocabulary, loadRankedLists } from "lexicon.js";
import { createClassLink, createWordLink } from "links.js";
import { listSpellingVariants, normalizeText } from "normalization.js";
import { buildFragment, createParameterSelect } from "router.js";
import { renderSuggestions } from "suggestions.js";
import { createNumberColumn, createTable } from "tables.js";
import { createWordMap } from "word_map.js";

const RANKED_LISTS = [
  { name: "neighbours", wordHeading: "Neighbours", valueHeading: "Similarity" },
  { name: "successors", wordHeading: "Successors", valueHeading: "Occupancy" },
  { name: "associates", wordHeading: "Associates", valueHeading: "PMI" },
];
// The map labels the PRIORITY_LABEL_COUNT nearest neighbours of the word before any other word except the word itself.
const PRIORITY_LABEL_COUNT = 6;

// Build the template values for the token count, class and confidence of a word or of one of its senses.
function buildStatisticsSlots(entryOrSense) {
  return {
    tokenCount: formatQuantity(entryOrSense.count, "token"),
    classLink: entryOrSense.class !== null && createClassLink(entryOrSense.class),
    confidence: formatDecimal(entryOrSense.confidence, 2),
  };
}

// Create the tag input of a sense. Return null if the run has no tagger, or if `examples` is empty, because `srlex
// label` needs at least one example to identify a sense.
function createSenseInput(word, senseNumber, examples) {
  if (!reportData.annotationData || examples.length === 0) return null;
  const target = createSenseTarget(word, senseNumber, examples);
  return createAnnotationInput(target, `Your tag for sense ${senseNumber}`);
}

function renderSenseSections(entry, wordExamples) {
  const senses = getSenses(entry);
  const isAmbiguous = senses.length > 1;
  return senses.map((sense) => {
    const senseNumber = sense.sense;
    const examples = wordExamples.filter((example) => example.sense === senseNumber);
    if (!isAmbiguous && examples.length === 0) return null;
    const fileName = isAmbiguous ? `${entry.word}-sense-${senseNumber}` : entry.word;
    return renderTemplate("sense", {
      ...(isAmbiguous ? buildStatisticsSlots(sense) : {}),
      tokenPercent: formatPercent(sense.count / entry.count),
      heading: isAmbiguous ? `Sense ${senseNumber}` : "Examples",
      exampleTable: createExampleTable(fileName, examples),
      tagInput: createSenseInput(entry.word, senseNumber, examples),
      draftStatus: sense === senses.at(-1) && createDraftStatus(),
    });
  });
}

function createRankedListTables(entry, rankedLists, gamma) {
  const availableLists = RANKED_LISTS.filter(({ name }) => name in rankedLists);
  return availableLists.map(({ name, wordHeading, valueHeading }) => {
    const table = createTable(`${entry.word}-${name}-gamma${gamma}`, rankedLists[name], [
      { heading: wordHeading, getValue: (row) => row.entry.word, renderCell: (row) => createWordLink(row.entry) },
      createNumberColumn(valueHeading, "value", (value) => formatDecimal(value, reportData.listDecimalCounts[name])),
    ]);
    return createElement("div", { id: name }, table);
  });
}

// Create a link to the view of `word` with the word set `wordSetName` selected. The link removes the route parameter
// `k`, because that word set may have no cut with the current `k`.
function createWordSetLink(word, wordSetName) {
  return createElement("a", { href: buildFragment({ word, words: wordSetName, k: undefined }) }, wordSetName);
}

// Build the template values for the word's cluster. If the word is not in the word set of `cut`, the values link to the
// word sets that contain it.
function buildClusterSlots(entry, cut) {
  const cluster = cut.clusterByWordId.get(entry.id);
  if (cluster) {
    return {
      clusterLink: createClusterLink(cluster),
      memberList: createClusterWordList(cut, cluster),
    };
  }
  const { wordSets } = reportData;
  const containingSetNames = Object.keys(wordSets).filter((name) => wordSets[name].wordIds.includes(entry.id));
  const links = containingSetNames.map((name) => createWordSetLink(entry.word, name));
  return { excludingWordSet: cut.words, wordSetLinks: joinNodes(links, " or ") };
}

// Build the template values that exist only for a word with a row in the SR matrix: ranked lists, map and cluster.
async function buildVocabularySlots(entry) {
  const cut = await loadSelectedCut();
  const rankedLists = await loadRankedLists(entry, cut.gamma);
  const nearestNeighbors = (rankedLists.neighbours ?? []).slice(0, PRIORITY_LABEL_COUNT);
  const gammaControl = cut.controls.find((control) => control.name === "gamma");
  return {
    rankedListTables: createRankedListTables(entry, rankedLists, cut.gamma),
    gammaControl: createParameterSelect({ ...gammaControl, id: "list-gamma" }),
    wordMap: createWordMap({
      fileName: `${entry.word}-map`,
      colorScheme: createSelectedScheme(cut),
      selectedEntry: entry,
      priorityEntries: nearestNeighbors.map((item) => item.entry),
    }),
    cutControls: createCutControls(cut),
    ...buildClusterSlots(entry, cut),
  };
}

async function renderUnknownWordView(query) {
  const { suggestions, isPhrase } = await renderSuggestions(normalizeText(query), 0);
  return renderTemplate("unknown-word-view", { word: createIsolatedText(query), suggestions, isPhrase });
}

/**
 * Render the view of a word, or suggestions if the report does not contain it.
 * @param {{word: string}} parameters The route parameters.
 * @returns {Promise<DocumentFragment>}
 */
export async function renderWordView(parameters) {
  const entry = await findEntry(listSpellingVariants(parameters.word));
  if (!entry) return renderUnknownWordView(parameters.word);
  const examples = await loadWordExamples(entry);
  const isRare = !isInVocabulary(entry);
  const detailSlots = isRare ? await renderSuggestions(entry.word, entry.count) : await buildVocabularySlots(entry);
  return renderTemplate("word-view", {
    ...buildStatisticsSlots(entry),
    word: createIsolatedText(entry.word),
    tag: entry.tag,
    isSpecialToken: entry.id < reportData.firstWordId,
    isRare,
    hasOmittedExamples: examples.length === 0 && listPayloadNames("examples-").length > 0,
    isExamplesFileMissing,
    senseSections: renderSenseSections(entry, examples),
    ...detailSlots,
  });
}
