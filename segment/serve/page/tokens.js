// A concordance whose tokens can be accepted, rejected and moved.
"use strict";

const CLASS_HINT = "Type a class's name or number. A new name starts a class.";

/**
 * Creates the concordance of `tokens` with a button for each of `actions`. An action has a `title`, a
 * `shortcut`, a `symbol` if each row has a button for it, and `apply`, which takes the ticked tokens, or
 * else the current one, and resolves to false if the user cancels.
 */
function createReviewedConcordance(tokens, actions) {
  const checkboxes = new Map(
    tokens.map((token) => [token, reuseNode(`tick ${getSpanKey(token)}`, () => createElement("input", { type: "checkbox", "aria-label": "Select" }))]),
  );
  const concordance = createConcordance(tokens, (token) => ({
    before: checkboxes.get(token),
    after: createElement(
      "div",
      { class: "verdicts" },
      actions
        .filter(({ symbol }) => symbol)
        .map(({ title, symbol, status, apply }) =>
          createButton(symbol, () => apply([token]), { "aria-label": title, title, class: status, "aria-pressed": status && String(STATUS_NAMES[token.status] === status) }),
        ),
    ),
  }));

  async function applyAction({ apply, asksForClass }) {
    const index = concordance.getCurrentIndex();
    const ticked = tokens.filter((token) => checkboxes.get(token).checked);
    const result = apply(ticked.length ? ticked : [tokens[index]]);
    if (asksForClass && (await result) === false) return;
    for (const token of ticked) checkboxes.get(token).checked = false;
    if (!ticked.length) concordance.focusToken(index + 1);
  }

  function toggleCurrent() {
    const index = concordance.getCurrentIndex();
    checkboxes.get(tokens[index]).click();
    concordance.focusToken(index + 1);
  }

  function toggleAll() {
    const isChecked = [...checkboxes.values()].some(({ checked }) => !checked);
    for (const checkbox of checkboxes.values()) checkbox.checked = isChecked;
  }

  const getCurrentToken = () => tokens[concordance.getCurrentIndex()];
  const buttons = [
    concordance.playButtons,
    actions.map((action) => createButton(action.title, () => applyAction(action), { shortcut: action.shortcut })),
    createButton("Tick", toggleCurrent, { shortcut: "X", title: "Select the current token, to act on several" }),
    createButton("All", toggleAll, { shortcut: "*", title: "Select all tokens of this page" }),
    createButton("Timeline", () => (location.hash = getCurrentToken().href), { shortcut: "O", title: "Open the current token, to move its boundaries" }),
  ];
  const toolbar = createElement("div", { class: "toolbar token-tools", hidden: !tokens.length && "" }, buttons);
  return { node: createElement("div", {}, toolbar, concordance.node), getCurrentToken };
}

/** Returns the actions on tokens of a system. `getClassId` gives the class in which a token is accepted. */
function defineTokenActions(systemIndex, getClassId) {
  const send = (action, tokens, fields = {}) => sendDecision(systemIndex, { action, tokens, ...fields });
  const defineMove = (question, hint, options) => async (tokens) => {
    const target = await askForClass(systemIndex, question(formatCount(tokens.length, "token")), hint, options);
    if (target === null) return false;
    send("confirm", tokens, { target });
  };
  return {
    accept: { title: "Accept", shortcut: "A", symbol: "✓", status: "confirmed", apply: (tokens) => send("confirm", tokens, { targetId: getClassId() }) },
    reject: { title: "Reject", shortcut: "R", symbol: "✕", status: "rejected", apply: (tokens) => send("reject", tokens) },
    move: { title: "Move…", shortcut: "M", symbol: "→", asksForClass: true, apply: defineMove((count) => `Move ${count} to`, CLASS_HINT) },
    split: {
      title: "Split off…",
      shortcut: "S",
      asksForClass: true,
      apply: defineMove((count) => `Name the new class of ${count}`, "The name is optional. Retraining adds the tokens that sound like these.", { isOptional: true }),
    },
    clear: { title: "Reset", shortcut: "0", apply: (tokens) => send("clear", tokens) },
  };
}
