// The overview, which is the default view: the summary, the table of classes, the map and the class tree.

import { getAnnotatedTag, getClassKey } from "annotations.js";
import { CLASS_COLUMN, createFrequentWordsColumn, getCorpusFraction } from "class_columns.js";
import { createClassTree } from "class_tree.js";
import { createSelectedScheme } from "color_schemes.js";
import { loadSelectedCut } from "cuts.js";
import { isExamplesFileMissing, reportData } from "data.js";
import { createIsolatedText, renderTemplate } from "dom.js";
import { formatInteger, formatPercent } from "formatting.js";
import { createNumberColumn, createTable } from "tables.js";
import { createWordMap } from "word_map.js";

const DISPLAYED_WORD_COUNT = 7;
const TAG_COLUMNS = [
  {
    heading: "Most frequent tag",
    getValue: (wordClass) => wordClass.tags.tag[0],
    renderCell: renderMostFrequentTag,
    cssClass: "number",
  },
  { heading: "Fraction with that tag", getValue: (wordClass) => wordClass.tags.share[0] },
];

function renderMostFrequentTag({ tags }) {
  if (tags.tag.length === 0) return null;
  return [formatPercent(tags.share[0]), " ", createIsolatedText(tags.tag[0])];
}

function createClassTable() {
  const hasTags = reportData.classes.some((wordClass) => wordClass.tags.tag.length > 0);
  return createTable("classes", reportData.classes, [
    CLASS_COLUMN,
    { heading: "Name", getValue: (wordClass) => getAnnotatedTag(getClassKey(wordClass.class)) },
    createFrequentWordsColumn(DISPLAYED_WORD_COUNT),
    { heading: "Most typical", getValue: (wordClass) => wordClass.typical.join(" ") },
    ...(hasTags ? TAG_COLUMNS : []),
    createNumberColumn("Types", "types", formatInteger, "wide-screen-only"),
    // The "Tokens" column displays the class's percentage of all corpus tokens, but the CSV download has the token
    // count.
    {
      heading: "Tokens",
      getValue: (wordClass) => wordClass.tokens,
      renderCell: (wordClass) => formatPercent(getCorpusFraction(wordClass)),
      cssClass: "number wide-screen-only",
    },
  ]);
}

/**
 * Render the overview.
 * @returns {Promise<DocumentFragment>}
 */
export async function renderOverview() {
  const cut = await loadSelectedCut();
  const colorScheme = createSelectedScheme(cut);
  const hasClasses = reportData.classes.length > 0;
  return renderTemplate("overview-view", {
    examplesFileStatus: isExamplesFileMissing
      ? ", which is missing from this directory or belongs to another report"
      : ", which is in the same directory",
    wordMap: createWordMap({ fileName: `map-by-${colorScheme.name}`, colorScheme }),
    classTable: hasClasses && createClassTable(),
    classTree: hasClasses && createClassTree(),
  });
}
