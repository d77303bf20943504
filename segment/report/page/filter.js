// The filters of a list of classes.
"use strict";

const REVIEW_FILTERS = {
  "": ["All", () => true],
  named: ["Named", ({ name, isRejected }) => name && !isRejected],
  open: ["Not yet named", ({ name, isRejected }) => !name && !isRejected],
  rejected: ["Rejected", ({ isRejected }) => isRejected],
};

/** Returns the filter `form`, filled from `parameters`; `getParameters`; and `createPredicate`, which tests its current values. */
function createClassFilter(systemIndex, metrics, hasNames, parameters, oninput) {
  const system = report.systems[systemIndex];
  const createInput = (name, attributes) => createElement("input", { name, value: parameters.get(name), ...attributes });
  const searchInput = createInput("search", { type: "search", "aria-keyshortcuts": "/" });
  const examplesCheckbox = createInput("with-examples", { type: "checkbox", value: "yes", checked: parameters.has("with-examples") && "" });
  const createOption = ([value, [text]]) => createElement("option", { value, selected: value === parameters.get("show") && "" }, text);
  const reviewMenu = createElement("select", { name: "show" }, Object.entries(REVIEW_FILTERS).map(createOption));
  const ranges = metrics.map(({ key, title, unit }) => {
    const createBound = (bound, label) =>
      createInput(`${key}-${bound}`, { type: "number", step: "any", placeholder: bound, "aria-label": `${title}, ${label}` });
    const legend = unit ? `${title} (${unit})` : title;
    return { key, legend, minInput: createBound("min", "at least"), maxInput: createBound("max", "at most") };
  });
  const searchTitle = ["Class", hasNames && "name", system.hasSpellings && "spelling", system.purityTier && "gold"].filter(isPresent).join(", ").replace(/, (?=\w+$)/, " or ");
  const form = createElement(
    "form",
    { class: "filters", "aria-label": "Filters", oninput, onsubmit: (event) => event.preventDefault() },
    createElement("label", {}, createElement("span", {}, searchTitle), searchInput),
    hasNames && createElement("label", {}, createElement("span", {}, "Show"), reviewMenu),
    ranges.map(({ legend, minInput, maxInput }) => createElement("fieldset", {}, createElement("legend", {}, legend), minInput, maxInput)),
    report.hasAudio &&
      system.exampleClassCount < system.listedClassCount &&
      createElement("label", { class: "checkbox" }, examplesCheckbox, "With examples"),
  );
  const truncationNote = createNote();
  form.append(truncationNote);

  /** Resolves to `isMatch`, a test of a class, and to the `matchingLabels` of the gold by class id. */
  async function createPredicate() {
    const query = normalizeText(searchInput.value.trim());
    const predicates = ranges
      .filter(({ minInput, maxInput }) => minInput.value || maxInput.value)
      .map(({ key, minInput, maxInput }) => {
        const [min, max] = [Number(minInput.value || -Infinity), Number(maxInput.value || Infinity)];
        return (classEntry) => classEntry[key] !== null && min <= classEntry[key] && classEntry[key] <= max;
      });
    predicates.push(REVIEW_FILTERS[reviewMenu.value][1]);
    const index = query && system.purityTier ? await source.loadLabelIndex(systemIndex) : { labels: [], omittedCount: 0 };
    setChildren(truncationNote, index.omittedCount > 0 && `The ${formatNumber(index.omittedCount)} rarest gold labels are not searched.`);
    const matchesLabel = createLabelTest(query);
    const matchingLabels = findMatchingLabels(index.labels, matchesLabel);
    if (query) {
      predicates.push(
        ({ id, name, gloss, spelling, goldLabels }) =>
          id === query || matchingLabels.has(id) || [name, gloss, spelling, ...goldLabels.map(([label]) => label)].some(matchesLabel),
      );
    }
    if (examplesCheckbox.checked) {
      const examples = await source.loadExamples(systemIndex);
      predicates.push(({ id }) => id in examples);
    }
    return { isMatch: (classEntry) => predicates.every((predicate) => predicate(classEntry)), matchingLabels };
  }

  return { form, createPredicate, getParameters: () => Object.fromEntries(new FormData(form)) };
}

/** Returns a test of whether a label contains `query`. A query between slashes matches whole phones of a transcription. */
function createLabelTest(query) {
  const phones = query.match(/^\/(.+)\/$/)?.[1].trim();
  if (!phones) return (label) => normalizeText(label).includes(query);
  return (label) => label.startsWith("/") && ` ${normalizeText(label.slice(1, -1))} `.includes(` ${phones} `);
}

/** Returns [label, token count] pairs by class id, for the `labels` that pass `matchesLabel`. */
function findMatchingLabels(labels, matchesLabel) {
  const matches = new Map();
  for (const [label, classIds, counts] of labels.filter(([label]) => matchesLabel(label))) {
    classIds.map(String).forEach((id, index) => {
      if (!matches.has(id)) matches.set(id, []);
      matches.get(id).push([label, counts[index]]);
    });
  }
  return matches;
}
