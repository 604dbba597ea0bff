// The entry point: it renders the view that the URL fragment selects, and handles the search form.

import { renderAnnotationView } from "annotation_view.js";
import { ANNOTATION_CHANGE_EVENT } from "annotations.js";
import { renderClassView } from "class_view.js";
import { renderClustersView } from "clusters_view.js";
import { renderTemplate } from "dom.js";
import { renderFiguresView } from "figures_view.js";
import { commonEntryByWord } from "lexicon.js";
import { listSpellingVariants, normalizeText } from "normalization.js";
import { renderOverview } from "overview_view.js";
import { buildFragment, navigateToFragment, startRouter } from "router.js";
import { findCompletions } from "word_search.js";
import { renderWordView } from "word_view.js";

const VIEW_RENDERERS = new Map([
  ["overview", renderOverview],
  ["word", renderWordView],
  ["class", renderClassView],
  ["label", renderAnnotationView],
  ["clusters", renderClustersView],
  ["figures", renderFiguresView],
  ["method", () => renderTemplate("method-view")],
]);
// The valid values of the `view` route parameter. The word view and the class view are selected by the route parameters
// `word` and `class` instead.
const VIEW_PARAMETER_VALUES = ["label", "clusters", "figures", "method"];
const REPORT_TITLE = document.title;

const mainElement = document.querySelector("main");
const searchInput = document.getElementById("search");
let previousMainWidth = mainElement.clientWidth;

// Call `refresh` on each element with the attribute `data-refreshable`, which marks the elements whose content depends
// on their width or on the annotations.
function refreshElements() {
  for (const element of mainElement.querySelectorAll("[data-refreshable]")) element.refresh();
}

function resolveViewName(parameters) {
  if (parameters.word) return "word";
  if (parameters.class) return "class";
  return VIEW_PARAMETER_VALUES.includes(parameters.view) ? parameters.view : "overview";
}

function updateNavigationLinks(currentViewName) {
  for (const link of document.querySelectorAll("nav a")) {
    const viewName = link.dataset.view;
    link.href = buildFragment(viewName === "overview" ? {} : { view: viewName });
    link.ariaCurrent = viewName === currentViewName ? "page" : null;
  }
}

async function renderViewOrError(viewName, parameters) {
  try {
    return await VIEW_RENDERERS.get(viewName)(parameters);
  } catch (error) {
    return renderTemplate("error-view", { errorMessage: String(error) });
  }
}

// Display the view that `parameters` selects, and return the heading to focus, or null if the route changed during
// rendering. `displayView` is the `renderView` callback of `startRouter`.
async function displayView(parameters, isCurrentRoute) {
  const viewName = resolveViewName(parameters);
  document.body.ariaBusy = "true";
  const view = await renderViewOrError(viewName, parameters);
  if (!isCurrentRoute()) return null;
  mainElement.replaceChildren(view);
  refreshElements();
  updateNavigationLinks(viewName);
  const heading = mainElement.querySelector(".focus-target") ?? mainElement.querySelector("h1");
  document.title = viewName === "overview" ? REPORT_TITLE : `${heading.textContent} · ${REPORT_TITLE}`;
  searchInput.value = "";
  document.body.ariaBusy = "false";
  return heading;
}

function submitSearch() {
  const query = searchInput.value.trim();
  if (!normalizeText(query)) return;
  const word = listSpellingVariants(query).find((spelling) => commonEntryByWord.has(spelling)) ?? query;
  navigateToFragment(buildFragment({ word }));
}

function handleSearchInput(event) {
  // Submit the search when the user selects an option of the <datalist>. Depending on the browser, that event has
  // either no `inputType` or the `inputType` "insertReplacementText".
  if (!event.inputType || event.inputType === "insertReplacementText") {
    submitSearch();
    return;
  }
  const entries = findCompletions(normalizeText(searchInput.value));
  const options = entries.map((entry) => new Option(entry.word));
  document.getElementById("search-completions").replaceChildren(...options);
}

// Refresh the `data-refreshable` elements only if the width has changed, because mobile browsers change the window's
// height during scrolling.
function handleResize() {
  if (previousMainWidth !== mainElement.clientWidth) refreshElements();
  previousMainWidth = mainElement.clientWidth;
}

document.getElementById("search-form").addEventListener("submit", (event) => {
  event.preventDefault();
  submitSearch();
});
searchInput.addEventListener("input", handleSearchInput);
addEventListener(ANNOTATION_CHANGE_EVENT, refreshElements);
addEventListener("resize", handleResize);
await startRouter(displayView);
