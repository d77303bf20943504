// Forms and text inputs.
"use strict";

const MAX_SUGGESTION_COUNT = 12;
const nameSuggestions = document.body.appendChild(createElement("datalist", { id: "names" }));

/** Creates a form that calls the async function `onSubmit` in place of sending itself. */
function createForm(attributes, onSubmit, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    Promise.resolve(onSubmit()).catch(showError);
  };
  return createElement("form", { ...attributes, onsubmit }, children);
}

function createTextInput(attributes, tag = "input") {
  return createElement(tag, { autocomplete: "off", autocapitalize: "none", spellcheck: "false", dir: "auto", ...attributes });
}

/**
 * Creates an input of the stored `value`, or else of an unsaved `draft`, that keeps its text when the page
 * is refreshed. Enter calls `onSave` and then `onEnter`. Leaving it saves changed text, and Esc reverts that.
 */
function createSavedInput({ key, value, draft = "", tag = "input", onSave, onEnter = () => {}, ...attributes }) {
  const input = reuseNode(key, () => createTextInput(attributes, tag));
  const isEdited = () => input.value.trim() !== (input.shownText ?? "");
  if (!isEdited()) input.value = input.shownText = value || draft;
  input.classList.toggle("draft", !value);

  function saveText(isExplicit) {
    const text = input.value.trim();
    if (!isEdited() && !(isExplicit && !value && text)) return;
    const previousText = input.shownText;
    input.shownText = value = text;
    // Text that could not be saved stays in the input, as an edit.
    onSave(text).then((result) => result || (input.shownText = previousText));
  }

  input.isEdited = isEdited;
  // A refresh moves the input, and gives it the focus back.
  input.onblur = () => setTimeout(() => document.activeElement !== input && saveText(false));
  input.onkeydown = (event) => {
    if (event.isComposing) return;
    if (event.key === "Enter" && !event.shiftKey) {
      event.preventDefault();
      saveText(true);
      onEnter(input);
    } else if (event.key === "Escape") {
      input.value = input.shownText;
      focusPage();
    }
  };
  return input;
}

/** Takes the focus out of an input, so that shortcuts work. */
function focusPage() {
  main.querySelector("h1").focus({ preventScroll: true });
}

/** Returns the attributes that make an input suggest the names of a system's classes. */
function getSuggestionAttributes(systemIndex) {
  // Only a few are listed, as hundreds of options would slow every page.
  async function suggestNames({ target }) {
    const query = normalizeText(target.value.trim());
    const { classes } = await loadClasses(systemIndex);
    const matches = classes.filter(({ name, isRejected }) => name && !isRejected && normalizeText(name).includes(query));
    setChildren(nameSuggestions, matches.slice(0, MAX_SUGGESTION_COUNT).map(({ name, gloss }) => createElement("option", { value: name }, gloss)));
  }
  return { list: nameSuggestions.id, oninput: (event) => suggestNames(event).catch(showError) };
}

/** Asks for the name or number of a class in a dialog. Resolves to the text, or to null if it is cancelled. */
function askForClass(systemIndex, question, hint, { isOptional = false } = {}) {
  const input = createTextInput({ ...getSuggestionAttributes(systemIndex), required: !isOptional && "", maxlength: 200 });
  return new Promise((resolve) => {
    function closeDialog(answer) {
      dialog.close();
      dialog.remove();
      resolve(answer);
    }
    const buttons = [createElement("button", { class: "button primary" }, "OK"), createButton("Cancel", () => closeDialog(null))];
    const label = createElement("label", {}, createElement("strong", {}, question), input);
    const form = createForm({}, () => closeDialog(input.value), label, createNote(hint), createElement("div", { class: "toolbar" }, buttons));
    const dialog = createElement("dialog", { class: "card", oncancel: () => closeDialog(null) }, form);
    document.body.append(dialog);
    dialog.showModal();
  });
}
