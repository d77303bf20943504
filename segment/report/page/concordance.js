// A list of tokens, each between the tokens before and after it.
"use strict";

const STATUS_NAMES = ["proposed", "confirmed", "rejected"];
const CONCORDANCE_CONTEXT_SECONDS = 0.08; // shown in a spectrogram; all of a clip is played as context
const CONTEXT_TOKEN_COUNT = 4; // on each side

/**
 * Creates the concordance of `tokens`, which have the `href` of their timeline, and in `left` and `right`
 * the [class id, text] of their neighbours. `createControls` gives further cells for a token.
 *
 * Returns the `node`, its `playButtons`, `getCurrentIndex`, and `focusToken`, which also plays the token.
 */
function createConcordance(tokens, createControls = () => ({})) {
  const spans = prepareExamples(tokens, CONCORDANCE_CONTEXT_SECONDS, "concordance");
  const createContext = (side, neighbours) =>
    createElement(
      "div",
      { class: `context ${side}` },
      neighbours.map(([id, text]) => createElement("bdi", { class: text !== id && "text", style: getHueStyle(id) }, text)),
    );
  const rows = spans.map((token, index) => {
    const { before, after } = createControls(tokens[index]);
    token.button = token.thumbnail ?? createButton(token.text, null);
    const link = createElement("a", { href: token.href, title: "Open on the timeline" }, formatSpan(token.start, token.end));
    return createElement(
      "li",
      { class: STATUS_NAMES[token.status ?? 0], "data-key": getSpanKey(token), onfocusin: () => setCurrentIndex(index) },
      before,
      createContext("left", token.left),
      createElement("div", { class: "token" }, token.button),
      createContext("right", token.right),
      createElement(
        "div",
        { class: "origin" },
        createElement("div", {}, link, token.caption && [" ", createElement("bdi", { class: "spelling" }, token.caption)]),
        createElement("small", { title: token.recording }, token.speaker && `${token.speaker} · `, token.recording.split("/").at(-1)),
      ),
      after,
    );
  });
  let currentIndex = 0;

  /** Makes one row the list's tab stop and the subject of shortcuts. */
  function setCurrentIndex(index) {
    currentIndex = index;
    rows.forEach((row, rowIndex) => {
      row.setAttribute("aria-current", rowIndex === index);
      for (const control of row.querySelectorAll("a, button, input")) control.tabIndex = rowIndex === index ? 0 : -1;
    });
  }

  function focusToken(index) {
    if (!rows[index]) return;
    spans[index].button.focus();
    if (spans[index].clip) playSpans([spans[index]]);
  }

  function moveFocus(event) {
    const hasFocus = node.contains(document.activeElement);
    const step = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    const isPageFocused = document.activeElement.matches("body, h1");
    if (!step || event.altKey || event.metaKey || !(hasFocus || (isPageFocused && editing))) return;
    event.preventDefault();
    focusToken(currentIndex + (hasFocus ? step : 0));
  }

  const node = createElement("ul", { class: "card concordance", "aria-label": "Concordance", hidden: !rows.length && "" }, rows);
  node.handlePageKey = moveFocus;
  setCurrentIndex(0);
  // The focus follows the playback, so that a shortcut acts on the token that was just heard.
  const followToken = ({ button }) => !document.activeElement.matches("input, textarea, select, dialog *") && button.focus();
  const selectRemaining = () =>
    spans
      .map((span) => ({ ...span, onStart: () => followToken(span) }))
      .filter((span, index) => index === currentIndex || (index > currentIndex && STATUS_NAMES[span.status] !== "rejected"));
  const playButtons = [
    createPlayButton(spans, "Play the tokens in a row, from the current one", "In a row", { shortcut: "P", selectSpans: selectRemaining }),
    createPlayButton(spans, "Play the current token in its context", "In context", { shortcut: "C", selectSpans: () => [padSpan(spans[currentIndex])] }),
  ];
  return { node, playButtons, focusToken, getCurrentIndex: () => currentIndex };
}
