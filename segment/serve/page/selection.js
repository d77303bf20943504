// Editing on the timeline: selecting any span, moving a token's boundaries, and typing a transcript.
"use strict";

const NUDGE_SECONDS = 0.01;
const MIN_SPAN_SECONDS = 0.02;
const MIN_DRAG_PIXELS = 4;

/** Adds the editing to the `timeline` of `utterance`, and returns the further parts of its page. */
function createTimelineTools(utterance, timeline) {
  const { tracks, selection } = timeline;
  let movedSpan = null; // the selection's times while a boundary is being moved

  function getSeconds(event) {
    const { left, width } = tracks.getBoundingClientRect();
    return utterance.start + ((utterance.end - utterance.start) * (event.clientX - left)) / width;
  }

  const clampTime = (seconds, min = utterance.start, max = utterance.end) => +Math.min(Math.max(seconds, min), max).toFixed(4);

  function moveBoundary(edge, seconds) {
    const { start, end } = (movedSpan ??= { start: timeline.getSelection().start, end: timeline.getSelection().end });
    movedSpan[edge] = edge === "start" ? clampTime(seconds, utterance.start, end - MIN_SPAN_SECONDS) : clampTime(seconds, start + MIN_SPAN_SECONDS);
    timeline.showSelection(movedSpan);
  }

  /** Selects and plays the moved span. If it was a token, the token is confirmed with these boundaries. */
  function finishMove() {
    const [old, span] = [timeline.getSelection(), movedSpan];
    movedSpan = null;
    if (!span || (span.start === old?.start && span.end === old?.end)) return;
    const isToken = isPresent(old?.classId);
    const moved = isToken ? { ...old, ...span } : createFreeSelection(span);
    timeline.selectSegment(moved, { shouldFocus: false });
    timeline.playSelection();
    if (isToken) sendDecision(old.systemIndex, { action: "confirm", tokens: [moved], replaced: [old], targetId: old.classId });
  }

  function createFreeSelection(span) {
    const tierIndex = timeline.getSelection()?.tierIndex;
    return findTimelineSelection({ ...timeline, tiers: [] }, utterance.recording, report.systems[tierIndex] ? tierIndex : getDefaultSystemIndex(), span);
  }

  /** Calls `onMove` with the time under the pointer, and `onRelease` in the end, if it has moved. */
  function trackPointer(downEvent, onMove, onRelease) {
    const controller = new AbortController();
    const options = { signal: controller.signal };
    let hasMoved = false;
    addEventListener("pointermove", (event) => (hasMoved ||= Math.abs(event.clientX - downEvent.clientX) >= MIN_DRAG_PIXELS) && onMove(getSeconds(event)), options);
    addEventListener("pointerup", () => (controller.abort(), hasMoved && onRelease()), options);
    addEventListener("pointercancel", () => (controller.abort(), (movedSpan = null)), options);
  }

  for (const edge of ["start", "end"]) {
    const onpointerdown = (event) => {
      event.preventDefault();
      trackPointer(event, (seconds) => moveBoundary(edge, seconds), finishMove);
    };
    selection.append(createElement("div", { class: `handle ${edge}`, title: `Drag the ${edge}`, onpointerdown }));
  }
  tracks.addEventListener("pointerdown", (event) => {
    if (event.button || event.pointerType === "touch" || event.target.closest(".segment, .handle")) return;
    const anchor = clampTime(getSeconds(event));
    let span = null;
    const onMove = (seconds) => timeline.showSelection((span = { start: Math.min(anchor, clampTime(seconds)), end: Math.max(anchor, clampTime(seconds)) }));
    trackPointer(event, onMove, () => {
      timeline.selectSegment(createFreeSelection(span));
      tracks.focus({ preventScroll: true });
      timeline.playSelection();
    });
  });
  tracks.tabIndex = -1;
  tracks.addEventListener("keydown", (event) => {
    if (!timeline.getSelection()) return;
    if (event.target === tracks && ["Enter", " "].includes(event.key)) return event.preventDefault(), timeline.playSelection();
    const [edge, sign] = { ArrowLeft: ["end", -1], ArrowRight: ["end", 1], ArrowUp: ["start", -1], ArrowDown: ["start", 1] }[event.key] ?? [];
    if (!edge || !event.shiftKey) return;
    event.preventDefault();
    moveBoundary(edge, (movedSpan ?? timeline.getSelection())[edge] + sign * NUDGE_SECONDS);
  });
  tracks.addEventListener("keyup", (event) => event.key === "Shift" && finishMove());

  /** Creates the buttons for the selected segment: a token, or any other span. */
  function createSelectionTools(segment) {
    const isToken = isPresent(segment.classId);
    const systemIndex = report.systems[segment.tierIndex] ? segment.tierIndex : getDefaultSystemIndex();
    const { accept, reject, move, clear } = defineTokenActions(systemIndex, () => segment.classId);
    const actions = isToken ? [accept, reject, move, segment.status > 0 && clear] : [{ ...move, title: "Add to a class…" }];
    function selectFreely() {
      timeline.selectSegment(createFreeSelection({ start: segment.start, end: segment.end }));
      tracks.focus({ preventScroll: true });
    }
    return [
      actions.filter(Boolean).map(({ title, shortcut, apply }) => createButton(title, () => apply([segment]), { shortcut })),
      createLinkButton("Find similar", getSearchHash(systemIndex, segment, segment.classId), { shortcut: "F" }),
      isToken && createButton("Select the span", selectFreely, { shortcut: "V", title: "Resize the selection without changing the token" }),
    ];
  }

  return {
    createSelectionTools,
    transcriptForm: utterance.transcript && createTranscriptForm(utterance.transcript, timeline),
    hint: " Drag across the spectrogram to select any span.",
    keyNote: "Shift with ← → moves the selection's end and with ↑ ↓ its start; so does dragging its edges.",
  };
}

function createTranscriptForm(span, timeline) {
  const input = createSavedInput({
    key: `transcript ${getSpanKey(span)}`,
    tag: "textarea",
    id: "transcript",
    rows: 1,
    value: span.text,
    draft: span.draft,
    placeholder: span.outline || "Type what is said",
    "aria-keyshortcuts": "T",
    onSave: (text) => sendDecision(0, { action: "transcribe", tokens: [span], text }),
    onEnter: focusPage,
  });
  const onkeydown = (event) => {
    if (event.key !== "Enter" || !event.shiftKey) return;
    event.preventDefault();
    if (span.clip) playSpans([timeline.utteranceSpan]);
  };
  const state = span.text ? "Saved" : span.draft ? "A guess" : "None yet";
  const label = createElement("label", { for: "transcript" }, createElement("strong", {}, "Transcript"), " ", createElement("kbd", {}, "T"));
  return createElement("div", { class: "card transcript", onkeydown }, label, input, createElement("small", {}, `${state}. Enter saves; Shift+Enter plays.`));
}
