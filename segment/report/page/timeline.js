// An utterance's spectrogram, boundariness curves and tiers on one time axis.
"use strict";

const TICK_INTERVALS_SECONDS = [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5];
const MIN_TICK_SPACING_PIXELS = 64;

/**
 * Creates the timeline of `utterance`. A system's tier has the system's index, and the gold tiers follow.
 * `onSelect` is called with each segment selected by a click, the keyboard or `selectSegment`.
 */
function createTimeline(utterance, onSelect) {
  const { start, end, clip, recording } = utterance;
  const getPercentage = (seconds) => (100 * (Math.min(Math.max(seconds, start), end) - start)) / (end - start);
  const getExtentStyle = (from, to) => `left: ${getPercentage(from)}%; width: ${getPercentage(to) - getPercentage(from)}%`;
  const tiers = [
    ...utterance.systems.map((tier, systemIndex) => ({ ...tier, systemIndex, title: report.systems[systemIndex].name })),
    ...utterance.texts.map(([title, segments]) => ({ segments, systemIndex: null, title })),
    ...utterance.gold.map(([name, segments]) => ({ segments, systemIndex: null, title: `gold ${name}` })),
  ].map((tier, tierIndex) => ({
    ...tier,
    segments: tier.segments.map((row, segmentIndex) => createSegment(row, tier, tierIndex, segmentIndex)),
  }));
  const axis = createElement("div", { class: "axis", "aria-hidden": "true" });
  const selection = createElement("div", { class: "selection", hidden: "" });
  const cursor = createElement("div", { class: "cursor" });
  let selectedSegment = null;

  function createSegment([start, end, layer, text, classId = null, status = 0], { systemIndex, title: tierTitle }, tierIndex, segmentIndex) {
    const segment = { clip, recording, start, end, layer, text, classId, status, systemIndex, tierTitle, tierIndex, segmentIndex };
    const content = [classId !== null && `class ${classId}`, text !== classId && text, status > 0 && STATUS_NAMES[status]];
    const description = `${tierTitle}: ${content.filter(isPresent).join(", ")}, ${formatSpan(start, end)}`;
    const attributes = {
      class: `segment ${classId === null ? "reference" : STATUS_NAMES[status]}`,
      style: `${getExtentStyle(start, end)}; --layer: ${layer}; ${getHueStyle(classId)}`,
      title: description,
      "aria-label": description,
      tabindex: segmentIndex ? -1 : 0,
      onclick: () => {
        selectSegment(segment);
        playSelection();
      },
      onkeydown: (event) => moveSelection(event, segment),
    };
    return Object.assign(segment, { button: createElement("button", attributes, text) });
  }

  /** Selects a segment, or a span of the utterance that is none. Returns the segment's button. */
  function selectSegment(target, { shouldFocus = true } = {}) {
    selectedSegment = target;
    for (const segment of tiers.flatMap((tier) => tier.segments)) {
      segment.button.setAttribute("aria-current", segment === target);
      if (segment.tierIndex === target.tierIndex) segment.button.tabIndex = segment === target ? 0 : -1;
    }
    showSelection(target);
    if (shouldFocus) target.button?.focus();
    onSelect(target);
    return target.button;
  }

  function showSelection(span) {
    selection.hidden = false;
    selection.style.cssText = getExtentStyle(span.start, span.end);
  }

  function playSelection() {
    if (clip) playSpans([{ ...selectedSegment, indicators: [selection], onProgress: followCursor }]);
  }

  /** Scrolls by a page when the cursor at `seconds` nears the end of the viewport, or is outside it. */
  function followCursor(seconds) {
    const [position, width] = [(getPercentage(seconds) / 100) * tracks.clientWidth, viewport.clientWidth];
    if (position < viewport.scrollLeft || position > viewport.scrollLeft + 0.92 * width) viewport.scrollLeft = position - 0.05 * width;
  }

  /** Handles a keydown `event` on the `current` segment: arrow keys, Home and End move the selection. */
  function moveSelection(event, current) {
    const nonEmptyTiers = tiers.map((tier) => tier.segments).filter((segments) => segments.length);
    const siblings = tiers[current.tierIndex].segments;
    const midpoint = (current.start + current.end) / 2;
    const findInAdjacentTier = (step) => {
      const segments = nonEmptyTiers[nonEmptyTiers.indexOf(siblings) + step];
      return segments && (segments.find((segment) => segment.end > midpoint) ?? segments.at(-1));
    };
    const targets = {
      ArrowLeft: siblings[current.segmentIndex - 1],
      ArrowRight: siblings[current.segmentIndex + 1],
      ArrowUp: findInAdjacentTier(-1),
      ArrowDown: findInAdjacentTier(1),
      Home: siblings[0],
      End: siblings.at(-1),
    };
    if (!(event.key in targets) || event.altKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    selectSegment(targets[event.key] ?? current);
  }

  function createCurve({ start: curveStart, step, values }) {
    const points = values.map((value, i) => `${(curveStart - start + i * step).toFixed(4)},${104 - value}`).join(" ");
    const attributes = { viewBox: `0 0 ${end - start} 108`, preserveAspectRatio: "none", "aria-hidden": "true" };
    return createElement("svg:svg", attributes, createElement("svg:polyline", { points }));
  }

  const defineRow = (kind, title, content, layerCount = 1) => ({ kind, title, content, layerCount });
  const frequencyLabels = [8, 6, 4, 2, 0].map((kHz) => createElement("small", {}, `${kHz} kHz`));
  const rows = [
    defineRow("time", createElement("small", {}, "seconds"), axis),
    clip && defineRow("spectrogram", frequencyLabels, reuseNode(`timeline ${getSpanKey(utterance)}`, () => createSpectrogram(utterance, 0.002))),
    ...tiers.flatMap(({ title, curve, segments }) => {
      const content = segments.length
        ? createElement("div", { role: "toolbar", "aria-label": title }, segments.map((segment) => segment.button))
        : createElement("small", {}, "no segments in this utterance");
      const layerCount = 1 + Math.max(0, ...segments.map((segment) => segment.layer));
      return [
        curve && defineRow("curve", createElement("small", {}, "boundariness"), createCurve(curve)),
        defineRow("tier", title, content, layerCount),
      ];
    }),
  ].filter(isPresent);
  const createColumn = (key) =>
    rows.map((row) => createElement("div", { class: `row ${row.kind}`, style: `--layer-count: ${row.layerCount}` }, row[key]));
  const titles = createElement("div", { class: "titles" }, createColumn("title"));
  const tracks = createElement("div", { class: "tracks" }, createColumn("content"), selection, cursor);
  const viewport = createElement("div", { class: "scroll" }, tracks);

  /** Sets the scale and returns the actual pixels per second, which is larger if needed to fill the viewport. */
  function setZoom(minPixelsPerSecond) {
    tracks.style.width = `${minPixelsPerSecond * (end - start)}px`;
    const pixelsPerSecond = tracks.clientWidth / (end - start);
    const step =
      TICK_INTERVALS_SECONDS.find((seconds) => seconds * pixelsPerSecond >= MIN_TICK_SPACING_PIXELS) ??
      TICK_INTERVALS_SECONDS.at(-1);
    const ticks = [];
    for (let i = Math.ceil(start / step - 1e-6); i * step < end - step / 2; i++) {
      ticks.push(createElement("span", { style: `left: ${getPercentage(i * step)}%` }, (i * step).toFixed(step < 0.1 ? 2 : 1)));
    }
    setChildren(axis, ticks);
    if (selectedSegment) centreView((selectedSegment.start + selectedSegment.end) / 2);
    return pixelsPerSecond;
  }

  function centreView(seconds) {
    viewport.scrollLeft = (getPercentage(seconds) / 100) * tracks.clientWidth - viewport.clientWidth / 2;
  }

  return {
    node: createElement("div", { class: "card timeline" }, titles, viewport),
    utteranceSpan: { clip, start, end, indicators: [cursor], onProgress: followCursor },
    getSelection: () => selectedSegment,
    ...{ tiers, tracks, selection, selectSegment, showSelection, playSelection, centreView, setZoom },
  };
}
