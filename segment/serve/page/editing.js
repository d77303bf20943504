// The controls that `segment serve` adds to the report's pages.
"use strict";

const TOKEN_ORDERS = { "": "Most typical first", doubtful: "Least typical first", corpus: "In the corpus's order" };
const STATUS_FILTERS = { "": "All", proposed: "Unchecked", confirmed: "Accepted", rejected: "Rejected" };

/** Returns the index of the system that pages offer first: one that spells, or else a lexicon. */
function getDefaultSystemIndex() {
  const indices = [report.systems.findIndex(({ hasSpellings }) => hasSpellings), report.systems.findIndex(({ kind }) => kind === "Lexicon")];
  return indices.find((index) => index >= 0) ?? 0;
}

/** Creates a menu of `options`, by value, that leads to the address `getHash(value)`. */
function createMenu(label, options, currentValue, getHash) {
  const createOption = ([value, text]) => createElement("option", { value, selected: value === String(currentValue ?? "") && "" }, text);
  const onchange = (event) => (location.hash = getHash(event.target.value));
  return createElement("select", { class: "menu", "aria-label": label, onchange }, Object.entries(options).map(createOption));
}

function createSystemMenu(systemIndex, getHash) {
  return report.systems.length > 1 && createMenu("System", { ...report.systems.map(({ name }) => name) }, systemIndex, getHash);
}

/** Creates the links to the pages before and after the 0-based `pageIndex`. */
function createPager(pageIndex, hasNext, getHash) {
  return [
    createLinkButton("← Previous", pageIndex > 0 && getHash({ page: pageIndex }), { shortcut: "[" }),
    createLinkButton("Next →", hasNext && getHash({ page: pageIndex + 2 }), { shortcut: "]" }),
  ];
}

function createClassInput(systemIndex, classEntry, field, attributes) {
  return createSavedInput({
    key: `${field} ${systemIndex} ${classEntry.id}`,
    value: classEntry[field],
    maxlength: 200,
    onSave: (text) => sendDecision(systemIndex, { action: field, classId: classEntry.id, text }),
    ...attributes,
  });
}

const editing = {
  createTimelineTools,

  /** Creates the input of a class's name in the list. Enter goes on to the next class, and plays it. */
  createNameInput(systemIndex, classEntry) {
    function focusNextRow(input) {
      const row = input.closest("tr").nextElementSibling;
      row?.querySelector(".name input").focus();
      row?.querySelector(".play")?.click();
    }
    return createClassInput(systemIndex, classEntry, "name", { "aria-label": `Name of class ${classEntry.id}`, onEnter: focusNextRow });
  },

  /** Creates the controls that name, merge and reject a class, of which `tokens` are shown. */
  createClassTools(systemIndex, classEntry, tokens) {
    const { id, isRejected, spelling } = classEntry;
    const send = (action, fields) => sendDecision(systemIndex, { action, classId: id, ...fields });
    const createField = (title, field, shortcut, attributes) =>
      createElement(
        "label",
        {},
        `${title} `,
        createElement("kbd", {}, shortcut),
        createClassInput(systemIndex, classEntry, field, { "aria-label": title, "aria-keyshortcuts": shortcut, onEnter: focusPage, ...attributes }),
      );
    async function mergeClass() {
      const target = await askForClass(systemIndex, `Merge class ${id} into`, "Type a class's name or number.");
      if (target !== null) send("merge", { target });
    }
    const query = tokens.find(({ status }) => STATUS_NAMES[status] === "confirmed") ?? tokens[0];
    return createElement(
      "div",
      { class: "card toolbar class-tools" },
      createField("Name", "name", "N", { draft: spelling, ...getSuggestionAttributes(systemIndex), title: "A name that another class has merges the two" }),
      createField("Gloss", "gloss", "G"),
      createButton("Merge into…", mergeClass, { shortcut: "J" }),
      createButton(isRejected ? "Restore class" : "Reject class", () => send(isRejected ? "restore" : "reject"), { shortcut: "D" }),
      createLinkButton("Find more", query && getSearchHash(systemIndex, query, id), { shortcut: "F" }),
    );
  },

  /** Creates one page of all tokens of a class, whose order and filter are the `parameters` of `getHash`. */
  createClassConcordance(systemIndex, { id, confirmedCount }, { tokens, total, first, pageIndex }, parameters, getHash) {
    const range = tokens.length < total ? `${formatNumber(first + 1)}–${formatNumber(first + tokens.length)} of ` : "";
    const createFilter = (label, name, options) => createMenu(label, options, parameters.get(name), (value) => getHash({ [name]: value, page: null }));
    return [
      createElement(
        "div",
        { class: "toolbar pager" },
        createElement("h2", {}, `${range}${formatCount(total, "token")}`),
        createElement("span", { class: "note" }, confirmedCount > 0 && `${formatNumber(confirmedCount)} accepted. `, "↑ ↓ move and play."),
        createFilter("Order", "order", TOKEN_ORDERS),
        createFilter("Show", "status", STATUS_FILTERS),
        tokens.length < total && createPager(pageIndex, first + tokens.length < total, getHash),
      ),
      createReviewedConcordance(tokens, Object.values(defineTokenActions(systemIndex, () => id))).node,
    ];
  },
};
