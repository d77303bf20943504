// The page of one utterance.
"use strict";

const PIXELS_PER_SECOND = { min: 25, initial: 340, max: 2400 };
const ZOOM_FACTOR = 1.5;
let pixelsPerSecond = PIXELS_PER_SECOND.initial;

pageFactories.set("utterances", async (components) => {
  const opened = await source.openUtterance(components);
  return opened.error ? createMissingPage(opened.error, "#utterances/0", "First utterance") : createUtterancePage(opened);
});

/**
 * Creates the page of an `utterance`. The data source gives its `heading`, the `picker` and addresses of
 * other utterances, `findSelection` in the timeline, and `getSelectionHash`, which inverts that.
 */
function createUtterancePage({ utterance, heading, picker, previousHash, nextHash, findSelection, getSelectionHash }) {
  const detailsPanel = createElement("div", { class: "card details", "aria-live": "polite" });
  const timeline = createTimeline(utterance, (segment) => showDetails(segment).catch(showError));
  const tools = editing?.createTimelineTools(utterance, timeline);

  function changeZoom(factor) {
    const requested = timeline.setZoom(pixelsPerSecond) * factor;
    pixelsPerSecond = Math.min(Math.max(requested, PIXELS_PER_SECOND.min), PIXELS_PER_SECOND.max);
    timeline.setZoom(pixelsPerSecond);
  }

  async function showDetails(segment) {
    const { systemIndex, classId, text, tierTitle, start, end } = segment;
    if (getSelectionHash) replaceHash(getSelectionHash(segment));
    const title = isPresent(classId) ? `Class ${classId} of ${tierTitle}${text === classId ? "" : `: ${text}`}` : [tierTitle, text].filter(Boolean).join(": ");
    const classLink = isPresent(classId) && createLinkButton("Open this class", formatHash(["classes", systemIndex, classId]), { class: "button primary", shortcut: "O" });
    const spanHeading = createElement("h2", {}, title, createElement("small", {}, ` ${formatSpan(start, end)}`));
    const classSummary = createElement("div", { class: "class-summary" });
    // The controls are there at once, so that a shortcut acts on this segment.
    setChildren(detailsPanel, createElement("div", { class: "toolbar" }, spanHeading, classLink, tools?.createSelectionTools(segment)), classLink && classSummary);
    if (!classLink) return;
    const [{ classesById }, examples] = await Promise.all([loadClasses(systemIndex), source.loadExamples(systemIndex, [classId])]);
    if (!classSummary.isConnected) return; // the selection changed while the classes loaded
    const classEntry = classesById.get(classId);
    const formatTitledMetric = (metric) => `${metric.title.toLowerCase()} ${formatMetric(classEntry, metric)}`;
    classLink.hidden = !classEntry;
    setChildren(
      classSummary,
      classEntry
        ? [
            createElement("p", {}, createGoldLabels(classEntry.goldLabels), createElement("small", {}, getClassMetrics(systemIndex).map(formatTitledMetric).join(" · "))),
            createExampleStrip(classId, examples[classId]),
          ]
        : createNote("This class is too small to be listed; the exported tokens.csv has its tokens."),
    );
  }

  setChildren(detailsPanel, createNote(`Click a segment to ${report.hasAudio ? "play it and " : ""}see its class.`, tools?.hint));
  const createLabel = (label, shortcut) => ({ "aria-label": label, title: label, shortcut });
  const node = createElement(
    "section",
    {},
    createHeading(heading),
    createElement(
      "div",
      { class: "toolbar" },
      picker && [
        createLinkButton("←", previousHash, { role: "button", ...createLabel("Previous utterance", "[") }),
        picker,
        createLinkButton("→", nextHash, { role: "button", ...createLabel("Next utterance", "]") }),
      ],
      createElement(
        "span",
        { class: "toolbar" },
        createPlayButton([timeline.utteranceSpan], "Play the utterance", "Play", { shortcut: "P" }),
        utterance.speaker && createElement("small", {}, `by ${utterance.speaker}`),
      ),
      createButton("−", () => changeZoom(1 / ZOOM_FACTOR), createLabel("Zoom out", "-")),
      createButton("+", () => changeZoom(ZOOM_FACTOR), createLabel("Zoom in", "+")),
    ),
    tools?.transcriptForm,
    timeline.node,
    detailsPanel,
    createNote(
      "Boundariness is high where the system below it is likely to put a boundary. ",
      "Keys: Tab focuses a tier, the arrow keys move between segments and tiers",
      report.hasAudio ? ", Enter plays, and Esc stops. " : ". ",
      tools?.keyNote,
    ),
  );

  function onAttach() {
    timeline.setZoom(pixelsPerSecond);
    const selection = findSelection(timeline);
    if (!selection) return null;
    timeline.centreView((selection.start + selection.end) / 2);
    return timeline.selectSegment(selection, { shouldFocus: false });
  }

  return { node, onAttach, key: "utterances", title: `${utterance.recording}, ${formatSpan(utterance.start, utterance.end)}` };
}
