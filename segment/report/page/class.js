// The page of one class: its metrics, examples, gold labels and concordance.
"use strict";

pageFactories.set("classes", async ([systemText, classText], parameters) => {
  const systemIndex = Number(systemText || NaN);
  if (!report.systems[systemIndex]) return createMissingPage(`There is no system “${systemText ?? ""}”.`, "#overview", "Overview");
  const page = classText ? await createClassPage(systemIndex, classText, parameters) : await createListPage(systemIndex, parameters);
  return { ...page, navHash: `#classes/${systemIndex}` };
});

/** Creates the page of the class with the number, or else the name, `classText`. `getHash` gives its address with other `parameters`. */
async function createClassPage(systemIndex, classText, parameters, getHash = null) {
  const system = report.systems[systemIndex];
  const { classes, classesById } = await loadClasses(systemIndex);
  const listHash = lastListHashes.get(systemIndex) ?? `#classes/${systemIndex}`;
  const requested = classesById.get(classText) ?? classes.find(({ name }) => name === classText);
  if (!requested) return createMissingPage(`${system.name} lists no class “${classText}”.`, listHash, "All classes");
  const classEntry = classesById.get(requested.mergedInto) ?? requested;
  const { id, name } = classEntry;
  const isEmbedded = Boolean(getHash);
  getHash ??= (changes) => formatHash(["classes", systemIndex, id], { ...Object.fromEntries(parameters), ...changes });
  const [examples, occurrences] = await Promise.all([
    editing ? null : source.loadExamples(systemIndex, [id]),
    source.loadOccurrences(systemIndex, id, parameters),
  ]);
  const createNeighbourLink = (step, text, shortcut) => {
    const neighbour = classes[classes.indexOf(classEntry) + step];
    return createLinkButton(text, neighbour && formatHash(["classes", systemIndex, neighbour.id]), { shortcut });
  };
  const node = createElement(
    "section",
    {},
    createElement(
      "div",
      { class: "toolbar" },
      createHeading(
        "Class ",
        createElement("span", { class: "chip", style: getHueStyle(id) }, id),
        ` of ${system.name}`,
        name ? [": ", createElement("bdi", { class: "spelling" }, name)] : classEntry.spelling && [": ", createSpelling(classEntry)],
        classEntry.isRejected && createElement("small", {}, " (rejected)"),
      ),
      !isEmbedded && [
        returnHash && createLinkButton("Back to the utterance", returnHash, { class: "button primary" }),
        createLinkButton("All classes", listHash),
        createNeighbourLink(-1, "← Larger", ","),
        createNeighbourLink(1, "Smaller →", "."),
      ],
    ),
    editing?.createClassTools(systemIndex, classEntry, occurrences.tokens),
    createElement(
      "dl",
      { class: "statistics" },
      getClassMetrics(systemIndex).map((metric) =>
        createElement(
          "div",
          { title: metric.description },
          createElement("dt", {}, metric.title),
          createElement("dd", {}, formatMetric(classEntry, metric)),
        ),
      ),
    ),
    examples && createGallery(classEntry, prepareExamples(examples[id] ?? [], Infinity, "gallery")),
    editing ? editing.createClassConcordance(systemIndex, classEntry, occurrences, parameters, getHash) : createSampledConcordance(classEntry, occurrences),
    createElement(
      "div",
      { class: "figures" },
      createBarChart(`Gold ${system.purityTier}`, classEntry.goldLabels, "Percentage of the class's duration."),
      createBarChart("Most frequent transcriptions", classEntry.transcriptions, "Percentage of tokens with these gold phones."),
    ),
  );
  const onAttach = () => !isEmbedded && id !== classText && replaceHash(getHash({}));
  return { node, onAttach, title: `Class ${id} of ${system.name}${name && `: ${name}`}` };
}

function createGallery({ id, size }, examples) {
  return [
    createElement(
      "div",
      { class: "toolbar" },
      createElement("h2", {}, "Examples"),
      createPlayButton(examples, `Play all examples of class ${id}`, "Play all"),
      report.hasAudio &&
        createPlayButton(examples.map((example) => padSpan(example)), "Play all examples with context", "With context"),
    ),
    createElement("div", { class: "gallery" }, examples.map(createExampleCard)),
    createNote(
      examples.length
        ? `${examples.length} of ${formatCount(size, "token")}. The first is the most typical, and any others are sampled at random.`
        : "The report's sample has no example of this class.",
    ),
  ];
}

/** Creates the concordance of a class's `tokens` in the sampled utterances, and says where its other tokens are. */
function createSampledConcordance({ size }, { tokens }) {
  const concordance = createConcordance(tokens);
  const count = `${formatNumber(tokens.length)} of ${formatNumber(size)}`;
  return [
    createElement("div", { class: "toolbar" }, createElement("h2", {}, `Occurrences: ${count}`), concordance.playButtons),
    tokens.length < size &&
      createNote(
        `This report holds ${report.sampledUtteranceCount} of the ${formatNumber(report.utteranceCount)} utterances. `,
        `The other ${formatCount(size - tokens.length, "occurrence")} can be heard with `,
        createElement("code", {}, "segment serve"),
        ", and the exported tokens.csv lists them all.",
      ),
    concordance.node,
  ];
}

function createExampleCard({ thumbnail, recording, speaker, start, end, words, phones }) {
  const goldWords = createElement("strong", {}, createElement("bdi", {}, words));
  return createElement(
    "figure",
    { class: "card" },
    thumbnail,
    createElement(
      "figcaption",
      {},
      Boolean(words || phones) && createElement("div", {}, goldWords, phones ? ` /${phones}/` : null),
      createElement("small", {}, recording),
      createElement("small", {}, `${formatSpan(start, end)}, by ${speaker}`),
    ),
  );
}

/** Creates a horizontal bar chart of [label, percentage] pairs, or returns null if there are none. */
function createBarChart(title, labelPercentages, caption) {
  if (!labelPercentages.length) return null;
  const rows = labelPercentages.map(([label, percentage]) => [
    createElement("bdi", {}, formatGoldLabel(label)),
    createElement("span", { class: "bar", style: `--percentage: ${percentage}%` }),
    createElement("span", { class: "number" }, `${percentage}%`),
  ]);
  return createElement(
    "figure",
    { class: "card" },
    createElement("h2", {}, title),
    createElement("div", { class: "bars" }, rows),
    createNote(caption),
  );
}
