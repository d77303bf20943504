// The router. A page is created anew from its address, and gets back the scroll position and focus that it had.
"use strict";

const main = document.querySelector("main");
const overviewNode = main.firstElementChild;
const savedViews = new Map(); // by the id of an entry in the browser's history
let entryId = null;
let returnHash = null; // of the selected segment from which the user came to a class
let renderQueue = Promise.resolve();
let reusableNodes = new Map();
let focusLocator = null;

pageFactories.set("overview", () => ({ node: overviewNode, title: "Overview" }));

/** Returns the node that was created under `key` since the last navigation, or else a new one. It keeps its state. */
function reuseNode(key, createNode) {
  if (!reusableNodes.has(key)) reusableNodes.set(key, createNode());
  return reusableNodes.get(key);
}

/** Describes `element` by its child indices from `main`, and from its nearest ancestor with a data-key. */
function locateElement(element) {
  const getPath = (node, root) => (node === root ? [] : [...getPath(node.parentNode, root), [...node.parentNode.children].indexOf(node)]);
  const keyed = element.closest("[data-key]");
  return { path: getPath(element, main), key: keyed?.dataset.key, keyedPath: keyed && getPath(element, keyed) };
}

/** Inverts `locateElement`. If the keyed ancestor is gone, the element that took its position is returned. */
function findElement({ path, key, keyedPath }) {
  const keyed = key && main.querySelector(`[data-key="${CSS.escape(key)}"]`);
  return (keyed ? keyedPath : path).reduce((node, index) => node?.children[index] ?? (keyed ? null : node?.lastElementChild), keyed || main);
}

function captureView() {
  return { top: scrollY, lefts: [...main.querySelectorAll(".scroll")].map((node) => node.scrollLeft), focus: focusLocator };
}

/** Queues the rendering of the current address. `isRefresh` says that the user has not left the page. */
function renderPage({ isRefresh = false } = {}) {
  return (renderQueue = renderQueue.then(() => replacePage(isRefresh)).catch(showError));
}

async function replacePage(isRefresh) {
  const [renderedEntryId, isFirstPage] = [entryId, !main.dataset.isRendered];
  const { components: [pageName, ...components], parameters } = parseHash();
  const createPage = pageFactories.get(pageName || "overview") ?? (() => createMissingPage(`There is no page “${pageName}”.`, "#overview", "Overview"));
  if (!isRefresh) reusableNodes = new Map();
  const page = await createPage(components, parameters);
  if (entryId !== renderedEntryId) return;
  const ownsFocus = main.contains(document.activeElement) || document.activeElement === document.body;
  const isSamePage = main.dataset.pageKey === page.key && page.key;
  const view = isRefresh ? captureView() : savedViews.get(entryId);
  const keptFocus = view?.focus ?? (isSamePage && focusLocator);
  setChildren(main, page.node);
  Object.assign(main.dataset, { isRendered: true, pageKey: page.key ?? "" });
  document.title = `${page.title} · ${report.corpus}`;
  for (const link of document.querySelectorAll("nav a")) {
    link.setAttribute("aria-current", link.hash === (page.navHash ?? `#${pageName || "overview"}`) && "page");
  }
  if (!isRefresh) document.getElementById("error").hidden = true;
  const focus = (element) => element?.focus({ preventScroll: true });
  if (!isRefresh && !isSamePage) scrollTo(0, 0);
  if (!isRefresh && !isFirstPage) focus(main.querySelector("h1"));
  const focusTarget = page.onAttach?.();
  if (ownsFocus || !isRefresh) focus(keptFocus ? findElement(keptFocus) : null);
  if (focusTarget instanceof Element && (ownsFocus || !isRefresh) && (!keptFocus || !main.contains(document.activeElement))) focusTarget.focus();
  if (!view) return;
  main.querySelectorAll(".scroll").forEach((node, index) => (node.scrollLeft = view.lefts[index] ?? 0));
  scrollTo(0, view.top);
}

/** Calls `action` with the storage that outlasts a reload, unless the browser's settings forbid that. */
function useSessionStorage(action) {
  try {
    action(sessionStorage);
  } catch (error) {
    if (!(error instanceof DOMException)) throw error;
  }
}

/** Handles a change of the address. `event` is the hashchange event, or undefined on the first load. */
function openAddress(event) {
  const previousHash = event ? new URL(event.oldURL).hash : "";
  if (previousHash.startsWith("#utterances/")) returnHash = previousHash;
  else if (!/^#classes\/\d+\//.test(previousHash)) returnHash = null;
  if (event) savedViews.set(entryId, captureView());
  entryId = history.state?.entryId ?? Math.random();
  if (!event) useSessionStorage((storage) => savedViews.set(entryId, JSON.parse(storage.getItem(`view ${entryId}`))));
  history.replaceState({ entryId }, "");
  stopPlayback();
  document.activeElement.blur(); // so that an input saves its text
  renderPage();
}

/** Presses or focuses the control whose aria-keyshortcuts names the key, unless the user is typing. */
function handleKey(event) {
  if (event.key === "Escape") stopPlayback();
  const isTyping = event.target.matches("input:not([type=checkbox]), textarea, select");
  if (event.defaultPrevented || isTyping || event.target.closest("dialog")) return;
  main.querySelector(".concordance")?.handlePageKey(event);
  if (event.metaKey || event.ctrlKey !== event.altKey) return; // both together are AltGr
  // On a keyboard without Latin letters, the key's position counts.
  const key = (/^[ -~]$/.test(event.key) ? event.key : event.code.match(/^Key(.)$/)?.[1])?.toUpperCase();
  const control = key && document.querySelector(`[aria-keyshortcuts="${CSS.escape(key)}"]:not([aria-disabled="true"])`);
  if (!control) return;
  event.preventDefault();
  if (event.repeat && editing) return; // a held key must not decide on tokens that nobody has heard
  if (!control.matches("input, textarea")) return control.click();
  control.focus();
  control.select();
}

if (location.hash) setChildren(main); // or the overview would show until the page has loaded
history.scrollRestoration = "manual";
main.addEventListener("focusin", (event) => (focusLocator = locateElement(event.target)));
addEventListener("pagehide", () => useSessionStorage((storage) => storage.setItem(`view ${entryId}`, JSON.stringify(captureView()))));
addEventListener("hashchange", openAddress);
addEventListener("keydown", handleKey);
openAddress();
