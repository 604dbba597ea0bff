// The class view (#class=6): the class's words, adjacent classes and examples, with the map and the class tree.

import { createAnnotationInput, createDraftStatus } from "annotation_inputs.js";
import { createClassTarget } from "annotations.js";
import { getCorpusFraction } from "class_columns.js";
import { createClassTree } from "class_tree.js";
import { createSingleClassScheme } from "color_schemes.js";
import { getRows, reportData, sumBy } from "data.js";
import { createIsolatedText, createSwatch, joinNodes, renderTemplate } from "dom.js";
import { createExampleTable, loadClassExamples } from "examples.js";
import { formatPercent, formatQuantity } from "formatting.js";
import { listSecondarySenses, loadClassWords } from "lexicon.js";
import { createClassLink, createLiveClassLabel, createWordLinks, formatClassLabel } from "links.js";
import { createDownloadColumns, createGroupColumn, createNumberColumn, createTable, createWordList } from "tables.js";
import { createWordMap } from "word_map.js";

// The map labels the PRIORITY_LABEL_COUNT most frequent words of the class before any other word.
const PRIORITY_LABEL_COUNT = 5;

// Create the table of the classes that directly precede or follow `wordClass`. `side` is "before" or "after". The rows
// for boundaries and for all unlisted classes display `otherLabel` instead of a class link.
function createNeighborTable(wordClass, side) {
  const rows = getRows(wordClass[side]);
  for (const row of rows) row.otherLabel = row.neighbour === null ? "boundary" : null;
  const remainingTokenCount = wordClass.tokens - sumBy(rows, "count");
  if (remainingTokenCount) {
    rows.push({ otherLabel: "all others", count: remainingTokenCount, share: remainingTokenCount / wordClass.tokens });
  }
  return createTable(`class-${wordClass.class}-${side}`, rows, [
    createGroupColumn("Class", "neighbour", formatClassLabel, (classId) => createClassLink(classId, 2)),
    ...createDownloadColumns("count"),
    createNumberColumn("Fraction", "share", formatPercent),
  ]);
}

function renderTagDistribution(wordClass) {
  const items = getRows(wordClass.tags).map((row) => [createIsolatedText(row.tag), ` ${formatPercent(row.share)}`]);
  return joinNodes(items, ", ");
}

function createSecondarySenseList(classId) {
  const senses = listSecondarySenses(classId);
  if (senses.length === 0) return null;
  return createWordList(`class-${classId}-senses`, senses, ["word", "sense", "count", "confidence"]);
}

/**
 * Render the view of a class, or the not-found view.
 * @param {{class: string}} parameters The route parameters.
 * @returns {Promise<DocumentFragment>}
 */
export async function renderClassView(parameters) {
  const wordClass = reportData.classes.find((candidate) => String(candidate.class) === parameters.class);
  if (!wordClass) return renderTemplate("not-found-view", { description: `class: ${parameters.class}` });
  const classId = wordClass.class;
  const fileName = `class-${classId}`;
  const members = await loadClassWords(classId);
  const examples = await loadClassExamples(classId, members);
  return renderTemplate("class-view", {
    heading: [createSwatch(wordClass.color), "Class ", createLiveClassLabel(classId)],
    typeCount: formatQuantity(wordClass.types, "type"),
    tokenCount: formatQuantity(wordClass.tokens, "token"),
    corpusPercent: formatPercent(getCorpusFraction(wordClass)),
    tagDistribution: renderTagDistribution(wordClass),
    nameInput:
      reportData.annotationData && createAnnotationInput(createClassTarget(classId), `Your name for class ${classId}`),
    draftStatus: createDraftStatus(),
    typicalWords: createWordLinks(wordClass.typical),
    precedingClasses: createNeighborTable(wordClass, "before"),
    followingClasses: createNeighborTable(wordClass, "after"),
    precedingWords: createWordLinks(wordClass.words_before),
    followingWords: createWordLinks(wordClass.words_after),
    exampleTable: createExampleTable(fileName, examples),
    wordMap: createWordMap({
      fileName: `${fileName}-map`,
      colorScheme: createSingleClassScheme(classId),
      priorityEntries: members.slice(0, PRIORITY_LABEL_COUNT),
    }),
    classTree: createClassTree(wordClass),
    isTruncated: members.length < wordClass.types,
    memberList: createWordList(`${fileName}-words`, members, ["word", "count", "confidence", "tag"]),
    secondarySenseList: createSecondarySenseList(classId),
  });
}
