// The text inputs for annotations, and the status line that reports unsaved drafts.

import {
  countDrafts,
  countUndownloadedDrafts,
  downloadDrafts,
  getAnnotatedTag,
  hasStorageFailed,
  listKnownTags,
  setAnnotation,
} from "annotations.js";
import { createButton, createElement, createMutedText } from "dom.js";
import { formatInteger, formatQuantity } from "formatting.js";

const STORAGE_WARNING = "Browser storage is unavailable, so save the annotations to a file before you close the page.";

function focusNextInput(event) {
  if (event.key !== "Enter" || event.isComposing) return;
  const inputs = [...document.querySelectorAll(".annotation-input")];
  const nextIndex = inputs.indexOf(event.target) + 1;
  inputs[nextIndex]?.focus();
}

function updateTagCompletions() {
  const options = listKnownTags().map((tag) => new Option(tag));
  document.getElementById("tag-completions").replaceChildren(...options);
}

/**
 * Create a text input that displays and edits the tag of a class or sense.
 * @param {import("annotations.js").AnnotationTarget} target
 * @param {string} label The input's accessible name.
 * @returns {HTMLInputElement}
 */
export function createAnnotationInput(target, label) {
  const input = createElement("input", {
    class: "annotation-input",
    list: "tag-completions",
    dir: "auto",
    autocomplete: "off",
    autocapitalize: "off",
    spellcheck: "false",
    "aria-label": label,
    "data-refreshable": "",
    oninput: () => setAnnotation(target, input.value),
    onkeydown: focusNextInput,
    onfocus: updateTagCompletions,
  });
  input.refresh = () => {
    const isBeingEdited = input.matches(":focus") && document.hasFocus();
    if (!isBeingEdited) input.value = getAnnotatedTag(target.key);
  };
  input.refresh();
  return input;
}

function formatDraftStatus() {
  const draftCount = countDrafts();
  if (draftCount === 0) return "";
  const unsavedCount = countUndownloadedDrafts();
  const saveState = unsavedCount > 0 ? `${formatInteger(unsavedCount)} not saved to a file` : "all saved";
  const status = `${formatQuantity(draftCount, "new annotation")}, ${saveState}.`;
  return hasStorageFailed ? `${status} ${STORAGE_WARNING}` : status;
}

/**
 * Create the button that downloads the drafts, followed by the number of drafts and of unsaved drafts.
 * @returns {HTMLSpanElement}
 */
export function createDraftStatus() {
  const saveButton = createButton("Save answers", downloadDrafts);
  const statusText = createMutedText();
  const container = createElement(
    "span",
    { class: "draft-status", "data-refreshable": "" },
    saveButton,
    " ",
    statusText,
  );
  container.refresh = () => {
    saveButton.disabled = countDrafts() === 0;
    statusText.textContent = formatDraftStatus();
  };
  container.refresh();
  return container;
}
