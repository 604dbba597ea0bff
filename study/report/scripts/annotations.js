// The user's annotations: class names and sense tags. Each annotation is stored in localStorage as a draft. A draft
// holds one row of the CSV file that `srlex label` imports, plus the fields `time`, `isSaved` (whether the current
// version of the draft has been downloaded) and `wasSaved` (whether any version has been downloaded).

import { getRows, reportData } from "data.js";
import { downloadCsv } from "downloads.js";

/**
 * @typedef {Object} AnnotationTarget The class or sense that an annotation applies to.
 * @property {string} key Identifies the target in localStorage.
 * @property {Object} row The target's CSV cells. `srlex label` checks `words` or `examples` against the current run.
 */

/** The type of the window event that is dispatched after any draft changes. */
export const ANNOTATION_CHANGE_EVENT = "annotationchange";

const CSV_COLUMNS = ["word", "sense", "class", "tag", "examples", "words", "entered"];
const {
  annotations = {},
  corpusVersion,
  classesVersion,
  bullet: cellPrefix,
  noTag: retractionTag,
} = reportData.annotationData ?? {};
// Each run of the classes stage renumbers the senses and classes, so the storage keys include `classesVersion`.
const CORPUS_KEY_PREFIX = `srlex ${corpusVersion} `;
const CLASSES_KEY_PREFIX = `${CORPUS_KEY_PREFIX}${classesVersion} `;

// `importedAnnotations` maps a target's key to the `tag` and `time` that the run had stored for the target when the
// report was written. It includes retractions.
const importedAnnotations = new Map(getRows(annotations).map((row) => [getRowKey(row), row]));
let drafts = new Map();
// The keys whose latest write to localStorage failed. For these keys, only `drafts` has the current state.
const unstoredKeys = new Set();

/** Whether a localStorage call has thrown, in which case drafts are lost when the page closes. */
export let hasStorageFailed = false;

/**
 * Return the storage key of a class's name.
 * @param {number} classId
 * @returns {string}
 */
export function getClassKey(classId) {
  return `class ${classId}`;
}

function getSenseKey(word, senseNumber) {
  return `sense ${senseNumber} ${word}`;
}

function getRowKey(row) {
  return row.word ? getSenseKey(row.word, row.sense) : getClassKey(row.class);
}

// Return a [key, draft] pair for each localStorage key that starts with `prefix`, with the prefix removed.
function readStoredDrafts(prefix) {
  try {
    const storageKeys = Object.keys(localStorage).filter((key) => key.startsWith(prefix));
    return storageKeys.sort().map((key) => [key.slice(prefix.length), JSON.parse(localStorage.getItem(key))]);
  } catch {
    hasStorageFailed = true;
    return [];
  }
}

// Store `draft`, or delete the entry if `draft` is null. Each draft has a separate localStorage key, so that two tabs
// cannot overwrite each other's drafts.
function writeDraft(key, draft) {
  if (draft) drafts.set(key, draft);
  else drafts.delete(key);
  try {
    if (draft) localStorage.setItem(CLASSES_KEY_PREFIX + key, JSON.stringify(draft));
    else localStorage.removeItem(CLASSES_KEY_PREFIX + key);
    unstoredKeys.delete(key);
  } catch {
    hasStorageFailed = true;
    unstoredKeys.add(key);
  }
}

function dispatchChangeEvent() {
  dispatchEvent(new Event(ANNOTATION_CHANGE_EVENT));
}

function getAnnotation(key) {
  return drafts.get(key) ?? importedAnnotations.get(key);
}

/**
 * Return the current tag of a target. A draft takes precedence over an imported annotation.
 * @param {string} key The target's key.
 * @returns {string} The tag, or "" if there is none or it was retracted.
 */
export function getAnnotatedTag(key) {
  const tag = getAnnotation(key)?.tag;
  return tag && tag !== retractionTag ? tag : "";
}

// Format the `entered` cell as "TIME TAG". `srlex label` reads a row's timestamp from the cell, and compares TAG with
// the `tag` column to detect that the file was edited after the download.
function formatEnteredCell(annotation) {
  return annotation?.time ? `${annotation.time} ${annotation.tag}` : "";
}

/**
 * Return a target's `entered` cell for a downloaded table.
 * @param {string} key The target's key.
 * @returns {string} The timestamp and the tag, or "" if the target has no tag.
 */
export function getEnteredCell(key) {
  return getAnnotatedTag(key) ? formatEnteredCell(getAnnotation(key)) : "";
}

/**
 * Create the annotation target of a class. Its CSV row identifies the class by its most frequent words.
 * @param {number} classId
 * @returns {AnnotationTarget}
 */
export function createClassTarget(classId) {
  const words = [cellPrefix, ...reportData.classes[classId].frequent].join(" ");
  return { key: getClassKey(classId), row: { class: classId, words } };
}

function formatExampleCell({ left, word, right }) {
  return [cellPrefix, left, `[${word}]`, right].filter(Boolean).join(" ");
}

/**
 * Create the annotation target of a sense. Its CSV row identifies the sense by its examples.
 * @param {string} word
 * @param {number} senseNumber The 1-based number of the sense within the word.
 * @param {import("examples.js").Example[]} examples
 * @returns {AnnotationTarget}
 */
export function createSenseTarget(word, senseNumber, examples) {
  const row = { word, sense: senseNumber, examples: examples.map(formatExampleCell).join(" ") };
  return { key: getSenseKey(word, senseNumber), row };
}

/**
 * Update a target's draft, and dispatch ANNOTATION_CHANGE_EVENT.
 * @param {AnnotationTarget} target
 * @param {string} inputText The tag. Blank text retracts the annotation.
 */
export function setAnnotation({ key, row }, inputText) {
  const tag = inputText.trim() || retractionTag;
  const importedTag = importedAnnotations.get(key)?.tag ?? retractionTag;
  // Keep the draft if `wasSaved` is true, even if `tag` equals `importedTag`. The run may have imported the downloaded
  // version since the report was written, and only a newer draft can revert that version.
  const wasSaved = drafts.get(key)?.wasSaved ?? false;
  if (wasSaved || tag !== importedTag) {
    writeDraft(key, { ...row, tag, wasSaved, isSaved: false, time: new Date().toISOString() });
  } else {
    writeDraft(key, null);
  }
  dispatchChangeEvent();
}

/** @returns {number} The number of drafts, whether downloaded or not. */
export function countDrafts() {
  return drafts.size;
}

/** @returns {number} The number of drafts whose current version has not been downloaded. */
export function countUndownloadedDrafts() {
  return [...drafts.values()].filter((draft) => !draft.isSaved).length;
}

/** @returns {string[]} The sorted, distinct tags of the annotations and of the corpus. */
export function listKnownTags() {
  const keys = [...importedAnnotations.keys(), ...drafts.keys()];
  const annotatedTags = keys.map(getAnnotatedTag).filter(Boolean);
  const corpusTags = Object.keys(reportData.tagColors);
  return [...new Set([...annotatedTags, ...corpusTags])].sort();
}

function getCsvCells(draft) {
  return CSV_COLUMNS.map((column) => (column === "entered" ? formatEnteredCell(draft) : draft[column]));
}

// Append the UTC time to `fileName`, as in 20270109-181325, so that a download does not overwrite an earlier file.
function downloadDraftTable(fileName, draftRows) {
  const isoTime = new Date().toISOString().slice(0, 19);
  const timestamp = isoTime.replace(/[-:]/g, "").replace("T", "-");
  downloadCsv(`${fileName}-${timestamp}`, [CSV_COLUMNS, ...draftRows.map(getCsvCells)]);
}

/** Download all drafts as one CSV file, and mark them as downloaded. */
export function downloadDrafts() {
  downloadDraftTable("answers", [...drafts.values()]);
  for (const [key, draft] of drafts) writeDraft(key, { ...draft, wasSaved: true, isSaved: true });
  dispatchChangeEvent();
}

/**
 * List the sense tags that have not been downloaded from reports with the same corpus but other classes. They can
 * still be imported, because their examples identify the senses.
 * @returns {[string, Object][][]} One group of [key, draft] pairs per class version, with keys relative to
 *   CORPUS_KEY_PREFIX. Each group needs a separate file, because two versions can have different tags for one sense:
 *   `srlex label` resolves such a conflict by time between files, but rejects it within a file.
 */
export function listOutdatedDraftGroups() {
  const pendingDrafts = readStoredDrafts(CORPUS_KEY_PREFIX).filter(([, draft]) => draft.word && !draft.isSaved);
  const draftsByVersion = Map.groupBy(pendingDrafts, ([key]) => key.split(" ")[0]);
  draftsByVersion.delete(classesVersion);
  return [...draftsByVersion.values()];
}

/**
 * Download outdated drafts as a CSV file, and mark them as downloaded.
 * @param {[string, Object][]} outdatedDrafts A group from `listOutdatedDraftGroups`.
 */
export function downloadOutdatedDrafts(outdatedDrafts) {
  const draftRows = outdatedDrafts.map(([, draft]) => draft);
  // The file name must match the pattern PREFIX-answers-*.csv in the page's `srlex label` command.
  downloadDraftTable("answers-earlier", draftRows);
  try {
    for (const [key, draft] of outdatedDrafts) {
      localStorage.setItem(CORPUS_KEY_PREFIX + key, JSON.stringify({ ...draft, wasSaved: true, isSaved: true }));
    }
  } catch {
    hasStorageFailed = true;
  }
}

// Return whether the run has imported `draft` or a newer annotation of the same target.
function isSuperseded([key, draft]) {
  if (!importedAnnotations.has(key)) return false;
  // A draft that was stored by a report from srlex 0.2 has no `time`, so it counts as superseded if it was downloaded.
  return draft.time ? draft.time <= importedAnnotations.get(key).time : draft.isSaved;
}

if (reportData.annotationData) {
  drafts = new Map(readStoredDrafts(CLASSES_KEY_PREFIX));
  for (const [key] of [...drafts].filter(isSuperseded)) writeDraft(key, null);
  // Reload `drafts` on the "storage" event, which the browser dispatches when another tab changes a draft.
  addEventListener("storage", () => {
    const storedDrafts = readStoredDrafts(CLASSES_KEY_PREFIX).filter(([key]) => !unstoredKeys.has(key));
    const unstoredDrafts = [...drafts].filter(([key]) => unstoredKeys.has(key));
    drafts = new Map([...storedDrafts, ...unstoredDrafts].filter((pair) => !isSuperseded(pair)));
    dispatchChangeEvent();
  });
  addEventListener("beforeunload", (event) => {
    if (hasStorageFailed && countUndownloadedDrafts() > 0) event.preventDefault();
  });
}
