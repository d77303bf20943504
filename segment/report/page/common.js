// Utilities for all pages. Text enters the DOM only as text nodes and attributes, and is never parsed as HTML.
"use strict";

const report = JSON.parse(document.getElementById("summary").textContent);

/**
 * The function that creates each page, by the first component of its address. It takes the other
 * components and the query's parameters, and resolves to the page's `node` and `title`, and optionally
 * the `navHash` of its navigation link and an `onAttach` callback.
 */
const pageFactories = new Map();

/**
 * Creates an element; a `tag` of the form "svg:name" creates an SVG element. Attributes such as
 * `onclick` become event listeners. Attributes and children that fail `isPresent` are skipped.
 */
function createElement(tag, attributes = {}, ...children) {
  const isSvg = tag.startsWith("svg:");
  const node = isSvg
    ? document.createElementNS("http://www.w3.org/2000/svg", tag.slice(4))
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (isPresent(value)) node.setAttribute(name, value);
  }
  return setChildren(node, children);
}

/** Replaces the children of `node`, flattening nested arrays, and returns `node`. */
function setChildren(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter(isPresent));
  return node;
}

function isPresent(value) {
  return value !== null && value !== undefined && value !== false;
}

/** Logs `error` and shows its message in the banner at the top of the page. */
function showError(error) {
  console.error(error);
  setChildren(document.getElementById("error"), error.message).hidden = false;
}

/** Returns a version of the async function `load` that caches its last `capacity` results, but no failure. */
function memoize(load, capacity = Infinity) {
  const cache = new Map();
  return (key) => {
    const promise = cache.get(key) ?? load(key);
    cache.delete(key);
    cache.set(key, promise);
    promise.catch(() => cache.delete(key));
    if (cache.size > capacity) cache.delete(cache.keys().next().value);
    return promise;
  };
}

/** Returns the classes of a system by decreasing size and by id, and the data of its charts. */
async function loadClasses(systemIndex) {
  const data = await source.loadClassData(systemIndex);
  return (data.parsed ??= parseClasses(data));
}

/** Parses the `rows` of the classes, and applies the user's `changes` to them. */
function parseClasses({ rows, changes, sizeHistogram, phoneMap }) {
  const classesById = new Map();
  const addClass = ([id, size, speakerCount, durationMs, tightness = null, goldLabels = [], transcriptions = [], ...spelled]) => {
    const purity = goldLabels.length ? goldLabels[0][1] : null;
    const [spelling = "", confidence = null, isTranscribed = false] = spelled;
    const metrics = { size, speakerCount, durationMs, tightness, purity, confidence };
    const decided = { name: "", gloss: "", confirmedCount: 0, isRejected: false };
    classesById.set(id, { id, ...metrics, goldLabels, transcriptions, spelling, isTranscribed, ...decided });
  };
  rows.forEach(addClass);
  for (const [id, change] of Object.entries(changes)) {
    if (!classesById.has(id)) addClass([id, 0, 0, null]);
    Object.assign(classesById.get(id), change);
  }
  const classes = [...classesById.values()].filter((each) => !each.mergedInto).sort((a, b) => b.size - a.size);
  return { classes, classesById, sizeHistogram, phoneMap };
}

/** Returns the key, title, description and formatter of each per-class metric of a system. */
function getClassMetrics(systemIndex) {
  const { purityTier, hasSpellings } = report.systems[systemIndex];
  return [
    { key: "size", title: "Size", description: "the number of tokens", format: formatNumber },
    {
      key: "tightness",
      title: "Tightness",
      description: "the mean cosine similarity between the tokens' features, at most 1",
      format: (value) => value.toFixed(2),
    },
    { key: "durationMs", title: "Length", unit: "ms", description: "the mean token duration", format: (ms) => `${ms} ms` },
    { key: "speakerCount", title: "Speakers", description: "the number of distinct speakers", format: formatNumber },
    hasSpellings && {
      key: "confidence",
      title: "Confidence",
      unit: "%",
      description: "the estimated percentage of the class's tokens that have the letters of its spelling",
      format: (percentage) => `${percentage}%`,
    },
    purityTier && {
      key: "purity",
      title: "Purity",
      unit: "%",
      description: `the percentage of the class's duration in its most frequent gold ${purityTier.slice(0, -1)}`,
      format: (percentage) => `${percentage}%`,
    },
  ].filter(isPresent);
}

function formatMetric(classEntry, { key, format }) {
  return classEntry[key] === null ? "–" : format(classEntry[key]);
}

function formatNumber(number) {
  return number.toLocaleString("en");
}

function formatCount(count, singular, plural = `${singular}s`) {
  return `${formatNumber(count)} ${count === 1 ? singular : plural}`;
}

function formatSpan(start, end) {
  return `${start.toFixed(2)}–${end.toFixed(2)} s`;
}

/** Returns `text` in the form in which searches compare it. */
function normalizeText(text) {
  return text.normalize().toLowerCase();
}

/** Returns the CSS hue of a class. Steps of the golden angle keep consecutive numbers distinct. */
function getHueStyle(classId) {
  return `--hue: ${Math.round((Number(classId) * 137.508 + 205) % 360) || 0}`;
}

/** Returns the URL hash of a page from its path `components` and those of its `parameters` that are not empty. */
function formatHash(components, parameters = {}) {
  const query = new URLSearchParams(Object.entries(parameters).filter(([, value]) => isPresent(value) && value !== ""));
  return `#${components.map(encodeURIComponent).join("/")}${String(query) && "?"}${query}`;
}

/** Inverts `formatHash` for the current address. */
function parseHash() {
  const [path, query] = location.hash.slice(1).split(/\?(.*)/s);
  // Unlike decodeURIComponent, URLSearchParams accepts a lone "%".
  const decodeComponent = (text) => new URLSearchParams(`=${text.replace(/[+&]/g, encodeURIComponent)}`).get("");
  return { components: path.split("/").map(decodeComponent), parameters: new URLSearchParams(query) };
}

/** Records the state of the page in its address, without a new entry in the browser's history. */
function replaceHash(hash) {
  history.replaceState(history.state, "", hash);
}

function createClassChip(systemIndex, classId) {
  const href = formatHash(["classes", systemIndex, classId]);
  return createElement("a", { class: "chip", href, style: getHueStyle(classId), "aria-label": `Class ${classId}` }, classId);
}

/** Creates a button. The key `shortcut` presses it, and is shown on it. */
function createButton(text, onclick, { shortcut, ...attributes } = {}) {
  return createElement("button", { type: "button", onclick, "aria-keyshortcuts": shortcut, ...attributes }, text);
}

/** Creates a link that looks like a button, and that is disabled without an `href`. */
function createLinkButton(text, href, { shortcut, ...attributes } = {}) {
  return createElement("a", { class: "button", href, "aria-disabled": !href && "true", "aria-keyshortcuts": shortcut, ...attributes }, text);
}

/** Returns the 0-based index of the page that the 1-based `text` names, within `pageCount` pages. */
function parsePageIndex(text, pageCount = Infinity) {
  return Math.max(0, Math.min(parseInt(text) || 1, pageCount) - 1);
}

/** Creates a class's spelling, marked as a guess unless it is a word of the transcripts. */
function createSpelling({ spelling, isTranscribed }) {
  return [createElement("bdi", { class: "spelling" }, spelling), !isTranscribed && createElement("small", {}, " (model's guess)")];
}

function createHeading(...content) {
  return createElement("h1", { tabindex: -1 }, content);
}

function createNote(...content) {
  return createElement("p", { class: "note" }, content);
}

/** Returns a page that says what its address does not lead to. */
function createMissingPage(message, href, linkText) {
  const node = createElement("section", {}, createHeading("Not found"), createElement("p", {}, message), createLinkButton(linkText, href));
  return { node, title: "Not found" };
}
