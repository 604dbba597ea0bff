// Client-side routing. The URL fragment selects the view, as in #word=could&gamma=0.5, and each history entry stores
// the scroll offset and the focused element.

import { createElement } from "dom.js";

// `buildFragment` copies PERSISTENT_PARAMETERS from the current fragment, so that their values persist across views.
const PERSISTENT_PARAMETERS = ["gamma", "words", "algorithm", "k", "colour"];
const FOCUSABLE_SELECTOR = "main :is(a, select, input)";

// The `renderView` callback that was passed to `startRouter`.
let viewRenderer;
// The fragment of the displayed view, or null while a view is being rendered.
let displayedFragment = null;
// The id of the <select> that started the pending navigation, or null. `renderRoute` restores the focus to that element
// after rendering.
let triggerControlId = null;

/**
 * Parse the current URL fragment.
 * @returns {Object<string, string>} The value of each parameter.
 */
export function getRouteParameters() {
  // Escape "+", which URLSearchParams would decode as a space, so that a typed fragment such as #word=c++ works.
  const query = location.hash.slice(1).replaceAll("+", "%2B");
  return Object.fromEntries(new URLSearchParams(query));
}

function formatFragment(parameters) {
  const definedEntries = Object.entries(parameters).filter(([, value]) => value !== undefined);
  const pairs = definedEntries.map(([name, value]) => `${name}=${encodeURIComponent(String(value).toWellFormed())}`);
  return `#${pairs.join("&")}`;
}

/**
 * Build the URL fragment of a view, with the current values of PERSISTENT_PARAMETERS.
 * @param {Object} parameters The view's parameters. They override persistent ones, and `undefined` removes one.
 * @returns {string} The fragment, including its "#".
 */
export function buildFragment(parameters) {
  const currentParameters = getRouteParameters();
  const persistentEntries = PERSISTENT_PARAMETERS.map((name) => [name, currentParameters[name]]);
  // `parameters` is spread twice: first to put its keys at the start of the fragment, then to override values.
  return formatFragment({ ...parameters, ...Object.fromEntries(persistentEntries), ...parameters });
}

function getCurrentFragment() {
  return location.hash || "#";
}

function saveViewState() {
  if (displayedFragment !== getCurrentFragment()) return;
  const focusableElements = [...document.querySelectorAll(FOCUSABLE_SELECTOR)];
  const focusIndex = focusableElements.indexOf(document.activeElement);
  history.replaceState({ scroll: scrollY, focus: focusIndex }, "");
}

/**
 * Display the view of a fragment and add a history entry. The current fragment is rendered again without a new entry.
 * @param {string} fragment A result of `buildFragment`.
 */
export function navigateToFragment(fragment) {
  saveViewState();
  if (fragment === getCurrentFragment()) renderRoute(null);
  else location.hash = fragment;
}

/**
 * Update the fragment without rendering or adding a history entry, for frequently changing state such as the zoom.
 * @param {Object} parameters The parameters to set. `undefined` removes one.
 */
export function replaceRouteParameters(parameters) {
  if (displayedFragment !== getCurrentFragment()) return;
  history.replaceState(history.state, "", formatFragment({ ...getRouteParameters(), ...parameters }));
  displayedFragment = getCurrentFragment();
}

/**
 * Create a labelled <select> that sets one parameter of the fragment.
 * @param {Object} control
 * @param {string} control.name The name of the parameter.
 * @param {string} control.label The visible label.
 * @param {Array<string|number>} control.options The selectable values.
 * @param {string|number} control.selectedOption The current value.
 * @param {string[]} [control.dependentParameters] The parameters that a change removes from the fragment.
 * @param {string} [control.id] The element's id. The default is `name`.
 * @returns {HTMLLabelElement}
 */
export function createParameterSelect({ name, label, options, selectedOption, dependentParameters = [], id = name }) {
  const handleChange = (event) => {
    triggerControlId = id;
    const parameters = getRouteParameters();
    for (const dependentName of dependentParameters) delete parameters[dependentName];
    parameters[name] = event.target.value;
    navigateToFragment(formatFragment(parameters));
  };
  const optionElements = options.map((option) => new Option(option, option, false, option === selectedOption));
  const select = createElement("select", { id, onchange: handleChange }, optionElements);
  return createElement("label", {}, `${label} `, select);
}

// Render the view for the current fragment, then set the scroll offset and the focus. `savedState` is the state that
// `saveViewState` stored in the history entry, or null for a new entry.
async function renderRoute(savedState) {
  const fragment = getCurrentFragment();
  const controlId = triggerControlId;
  const previousScrollY = scrollY;
  displayedFragment = null;
  triggerControlId = null;
  const heading = await viewRenderer(getRouteParameters(), () => fragment === getCurrentFragment());
  if (!heading) return;
  displayedFragment = fragment;
  heading.tabIndex = -1;
  if (savedState) {
    scrollTo(0, savedState.scroll);
    const focusTarget = document.querySelectorAll(FOCUSABLE_SELECTOR)[savedState.focus] ?? heading;
    focusTarget.focus({ preventScroll: true });
  } else if (controlId) {
    scrollTo(0, previousScrollY);
    document.getElementById(controlId)?.focus();
  } else {
    scrollTo(0, heading.tagName === "H1" ? 0 : previousScrollY);
    heading.focus();
    // `focus` does not scroll to a heading that is partly visible or covered by the sticky header.
    heading.scrollIntoView({ block: "nearest" });
  }
}

function handleLinkClick(event) {
  const fragment = event.target.closest("a[href^='#']")?.getAttribute("href");
  const hasModifierKey = event.ctrlKey || event.metaKey || event.shiftKey || event.altKey;
  if (!fragment || hasModifierKey) return;
  event.preventDefault();
  navigateToFragment(fragment);
}

/**
 * Render the current fragment, and render again whenever the fragment changes.
 * @param {function(Object, function(): boolean): Promise<?HTMLElement>} renderView Displays the view for the given
 *   parameters and returns the heading to focus. It returns null if its second argument, `isCurrentRoute`, reports
 *   that the fragment changed during rendering.
 * @returns {Promise<void>} Resolves when the first view is displayed.
 */
export function startRouter(renderView) {
  viewRenderer = renderView;
  history.scrollRestoration = "manual";
  addEventListener("hashchange", () => renderRoute(history.state));
  addEventListener("scrollend", saveViewState);
  addEventListener("click", handleLinkClick);
  return renderRoute(history.state);
}
