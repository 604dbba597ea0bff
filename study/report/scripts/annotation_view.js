// The annotation view (#view=label): inputs for the class names and for the tagger's questions. The CSV downloads of
// both tables include the columns `tag` and `entered`, so that `srlex label` can import them.

import { createAnnotationInput, createDraftStatus } from "annotation_inputs.js";
import {
  createClassTarget,
  createSenseTarget,
  downloadOutdatedDrafts,
  getAnnotatedTag,
  getEnteredCell,
  listOutdatedDraftGroups,
} from "annotations.js";
import { CLASS_COLUMN, createFrequentWordsColumn } from "class_columns.js";
import { getRows, hasPayload, isExamplesFileMissing, loadPayload, reportData } from "data.js";
import { createButton, createMutedText, joinNodes, renderTemplate } from "dom.js";
import { renderExample } from "examples.js";
import { formatQuantity } from "formatting.js";
import { getSenses } from "lexicon.js";
import { createWordLink, createWordLinks } from "links.js";
import { createTable } from "tables.js";

const DISPLAYED_WORD_COUNT = 8;

function createClassNameTable() {
  const rows = reportData.classes.map((wordClass) => ({ ...wordClass, target: createClassTarget(wordClass.class) }));
  return createTable("class-names", rows, [
    CLASS_COLUMN,
    {
      heading: "Your name",
      renderCell: (row) => createAnnotationInput(row.target, `Your name for class ${row.class}`),
    },
    // `getValue: null` omits the column from the CSV download, whose `words` column already lists the frequent words.
    { ...createFrequentWordsColumn(DISPLAYED_WORD_COUNT), getValue: null },
    {
      heading: "Most typical",
      renderCell: (row) => createWordLinks(row.typical.slice(0, DISPLAYED_WORD_COUNT)),
      cssClass: "wide-screen-only",
    },
    { heading: "tag", getValue: (row) => getAnnotatedTag(row.target.key) },
    { heading: "words", getValue: (row) => row.target.row.words },
    { heading: "entered", getValue: (row) => getEnteredCell(row.target.key) },
  ]);
}

function renderQuestionWord(question) {
  const hasSeveralSenses = getSenses(question).length > 1;
  return [createWordLink(question), hasSeveralSenses && createMutedText(`sense ${question.sense}`)];
}

function createQuestionTable(questions) {
  const rows = questions.map(({ word, sense, examples: exampleTable }) => {
    const examples = getRows(exampleTable);
    return { word, sense, examples, target: createSenseTarget(word, sense, examples) };
  });
  return createTable("questions", rows, [
    { heading: "Word", getValue: (row) => row.word, renderCell: renderQuestionWord },
    { heading: "sense", getValue: (row) => row.sense },
    { heading: "Your tag", renderCell: (row) => createAnnotationInput(row.target, `Your tag for ${row.word}`) },
    { heading: "tag", getValue: (row) => getAnnotatedTag(row.target.key) },
    {
      heading: "Examples",
      getValue: (row) => row.target.row.examples,
      renderCell: (row) => row.examples.map(renderExample),
    },
    { heading: "tokens", getValue: (row) => row.examples.map((example) => example.token).join(" ") },
    { heading: "entered", getValue: (row) => getEnteredCell(row.target.key) },
  ]);
}

function createOutdatedDraftsButton(outdatedDrafts) {
  const label = `Save ${formatQuantity(outdatedDrafts.length, "earlier answer")}`;
  return createButton(label, () => downloadOutdatedDrafts(outdatedDrafts));
}

/**
 * Render the annotation view, or the not-found view if the run's classes cannot be annotated.
 * @returns {Promise<DocumentFragment>}
 */
export async function renderAnnotationView() {
  if (!reportData.annotationData) {
    return renderTemplate("not-found-view", { description: "view: label (run srlex classes to enable annotation)" });
  }
  const questions = hasPayload("questions") ? await loadPayload("questions") : [];
  const outdatedDraftsButtons = listOutdatedDraftGroups().map(createOutdatedDraftsButton);
  return renderTemplate("annotation-view", {
    outdatedDraftsButtons: outdatedDraftsButtons.length > 0 && joinNodes(outdatedDraftsButtons, " "),
    draftStatus: createDraftStatus(),
    classNameTable: createClassNameTable(),
    isExamplesFileMissing,
    questionTable: questions.length > 0 && createQuestionTable(questions),
  });
}
