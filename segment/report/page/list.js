// The page of a system's lexicon or inventory: a paginated table of classes to sort, filter and play.
"use strict";

const ROWS_PER_PAGE = 20;

const lastListHashes = new Map(); // by system index, for the links back to a list

/** Creates the list. Its sort order, page and filters are the `parameters` of its address. */
async function createListPage(systemIndex, parameters) {
  const system = report.systems[systemIndex];
  const { classes, sizeHistogram, phoneMap } = await loadClasses(systemIndex);
  const metrics = getClassMetrics(systemIndex);
  const title = `${system.kind}: ${system.name}`;
  const heading = createHeading(title);
  if (!classes.length) return { title, node: createElement("section", {}, heading, createNote("This system discovered no tokens in this corpus.")) };

  const hasNames = Boolean(editing) || classes.some((classEntry) => classEntry.name);
  const sortKey = metrics.find(({ key }) => key === parameters.get("sort"))?.key ?? "size";
  const state = { sortKey, isAscending: parameters.get("order") === "ascending", pageIndex: 0, updateCount: 0 };
  const filter = createClassFilter(systemIndex, metrics, hasNames, parameters, () => showPage(0));
  const tableBody = createElement("tbody");
  const pageStatus = createElement("span", { role: "status" });
  const previousButton = createButton("← Previous", () => showPage(state.pageIndex - 1), { shortcut: "[" });
  const nextButton = createButton("Next →", () => showPage(state.pageIndex + 1), { shortcut: "]" });
  const charts = createElement(
    "div",
    { class: "figures" },
    phoneMap && createPhoneMap(systemIndex, phoneMap),
    sizeHistogram.length > 0 && createSizeChart(sizeHistogram),
  );
  const chartsButton = createElement("button", { onclick: () => charts.scrollIntoView() }, phoneMap ? "Map and sizes ↓" : "Sizes ↓");
  const metricHeaders = metrics.map(({ key, title, description }) =>
    createElement(
      "th",
      { scope: "col", class: "number sortable" },
      createElement("button", { title: `Sort by ${description}`, onclick: () => setSortKey(key) }, title),
    ),
  );

  /** Sorts by `key` in descending order, or reverses the order if `key` is the current sort key. */
  function setSortKey(key) {
    state.isAscending = key === state.sortKey && !state.isAscending;
    state.sortKey = key;
    showPage(0);
  }

  async function showPage(pageIndex) {
    if (!(await updateTable(pageIndex).catch(showError)) || !tableBody.isConnected) return;
    const sorting = { sort: state.sortKey !== "size" && state.sortKey, order: state.isAscending && "ascending" };
    const page = state.pageIndex > 0 && state.pageIndex + 1;
    replaceHash(formatHash(["classes", systemIndex], { ...filter.getParameters(), ...sorting, page }));
    lastListHashes.set(systemIndex, location.hash);
  }

  /** Filters and sorts the classes, with null values last, and shows one page. Resolves to false if a later call did. */
  async function updateTable(requestedPageIndex) {
    const [{ sortKey, isAscending }, updateCount] = [state, ++state.updateCount];
    const { isMatch, matchingLabels } = await filter.createPredicate();
    const matchingClasses = classes
      .filter(isMatch)
      .sort((a, b) => (a[sortKey] === null) - (b[sortKey] === null) || (isAscending ? 1 : -1) * (a[sortKey] - b[sortKey]));
    const pageCount = Math.ceil(matchingClasses.length / ROWS_PER_PAGE);
    const pageIndex = Math.max(0, Math.min(requestedPageIndex, pageCount - 1));
    const firstRow = pageIndex * ROWS_PER_PAGE;
    const visibleClasses = matchingClasses.slice(firstRow, firstRow + ROWS_PER_PAGE);
    const examples = await source.loadExamples(systemIndex, visibleClasses.map(({ id }) => id));
    if (updateCount !== state.updateCount) return false;
    state.pageIndex = pageIndex;
    const createRow = (each) => createClassRow(systemIndex, each, metrics, hasNames, examples[each.id], matchingLabels.get(each.id));
    setChildren(tableBody, visibleClasses.map(createRow));
    metrics.forEach(({ key }, index) => {
      metricHeaders[index].setAttribute("aria-sort", key !== sortKey ? "none" : isAscending ? "ascending" : "descending");
    });
    const range = `${formatNumber(firstRow + 1)}–${formatNumber(firstRow + visibleClasses.length)}`;
    const total = formatCount(matchingClasses.length, "class", "classes");
    setChildren(pageStatus, visibleClasses.length ? `${range} of ${total}` : "No class matches the filters");
    previousButton.setAttribute("aria-disabled", !pageIndex);
    nextButton.setAttribute("aria-disabled", pageIndex + 1 >= pageCount);
    return true;
  }

  await updateTable(parsePageIndex(parameters.get("page")));
  lastListHashes.set(systemIndex, formatHash(["classes", systemIndex], Object.fromEntries(parameters)));
  const createHeader = (text) => createElement("th", { scope: "col" }, text);
  const headerRow = createElement(
    "tr",
    {},
    createHeader("Class"),
    hasNames && createHeader("Name"),
    system.hasSpellings && createHeader("Spelling"),
    metricHeaders,
    system.purityTier && createHeader("Gold"),
    report.hasAudio && createHeader("Examples"),
  );
  const keptClasses = classes.filter(({ size }) => size > 0);
  const isComplete = system.listedClassCount === system.classCount;
  const tokenCount = isComplete ? keptClasses.reduce((sum, { size }) => sum + size, 0) : system.tokenCount;
  const node = createElement(
    "section",
    {},
    heading,
    createElement(
      "p",
      { class: "lead" },
      `${formatCount(tokenCount, "token")} in ${formatCount(isComplete ? keptClasses.length : system.classCount, "class", "classes")}. `,
      !isComplete && `The largest ${formatNumber(system.listedClassCount)} are listed. `,
      report.hasAudio && "A round button plays a class's examples, and a spectrogram plays one. ",
      "A class's number leads to its tokens, and a column header sorts the table.",
    ),
    filter.form,
    createElement("div", { class: "toolbar pager" }, pageStatus, chartsButton, previousButton, nextButton),
    createElement(
      "div",
      { class: "card scroll" },
      createElement("table", { class: "classes" }, createElement("thead", {}, headerRow), tableBody),
    ),
    createNote(metrics.map(({ title, description }) => [createElement("strong", {}, title), `: ${description}. `])),
    charts,
  );
  return { node, title };
}

/** Creates a class's row. `matchingLabels` are the [gold label, token count] pairs by which a search found it. */
function createClassRow(systemIndex, classEntry, metrics, hasNames, examples, matchingLabels) {
  const transcriptions = classEntry.transcriptions.map(([phones, percentage]) => [phones && `/${phones}/`, percentage]);
  const name = editing?.createNameInput(systemIndex, classEntry) ?? createElement("bdi", { class: "spelling" }, classEntry.name);
  return createElement(
    "tr",
    { "data-key": classEntry.id, class: classEntry.isRejected && "rejected" },
    createElement("th", { scope: "row" }, createClassChip(systemIndex, classEntry.id)),
    hasNames && createElement("td", { class: "name" }, name),
    report.systems[systemIndex].hasSpellings && createElement("td", {}, classEntry.spelling && createSpelling(classEntry)),
    metrics.map((metric) => createElement("td", { class: "number", "data-title": metric.title }, formatMetric(classEntry, metric))),
    report.systems[systemIndex].purityTier &&
      createElement(
        "td",
        { class: "gold" },
        createElement("div", {}, createGoldLabels(classEntry.goldLabels)),
        createElement("div", { class: "transcriptions" }, createGoldLabels(transcriptions)),
        matchingLabels && createMatchSummary(matchingLabels),
      ),
    report.hasAudio &&
      createElement(
        "td",
        { class: "examples" },
        createExampleStrip(classEntry.id, examples) ?? createElement("small", {}, classEntry.isRejected ? "rejected" : "none to play"),
      ),
  );
}

function createMatchSummary(matchingLabels) {
  const labels = matchingLabels.toSorted((a, b) => b[1] - a[1]).map(([label, count]) => `${label} ×${count}`);
  const others = labels.length > 3 && ` and ${labels.length - 3} more`;
  return createElement("div", { class: "matches" }, createElement("mark", {}, labels.slice(0, 3).join(", ")), others);
}
