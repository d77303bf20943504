// A class's examples, shown as spectrogram thumbnails that play when clicked, and its gold labels.
"use strict";

const STRIP_CONTEXT_SECONDS = 0.03;

/** Returns `examples` as playable spans. Those with audio have a `thumbnail`, which `scope` tells from others of the page. */
function prepareExamples(examples, contextSeconds, scope) {
  return examples.map((example) => {
    const thumbnail = example.clip && reuseNode(`${scope} ${getSpanKey(example)}`, () => createThumbnail(example, contextSeconds));
    return { ...example, thumbnail, indicators: [thumbnail] };
  });
}

function getSpanKey({ recording, start, end }) {
  return `${start} ${end} ${recording}`;
}

/** Creates a button with the spectrogram of `example`, and up to `contextSeconds` dimmed on each side. */
function createThumbnail(example, contextSeconds) {
  const { start, end } = example;
  const paddedSpan = padSpan(example, contextSeconds);
  const duration = paddedSpan.end - paddedSpan.start;
  const formatPosition = (seconds) => `${(100 * (seconds - paddedSpan.start)) / duration}%`;
  const label = `${example.recording}, ${formatSpan(start, end)}`;
  const thumbnail = createElement(
    "button",
    {
      class: "thumbnail",
      style: `--token-start: ${formatPosition(start)}; --token-end: ${formatPosition(end)}; --duration: ${duration}`,
      title: [label, example.words, example.phones && `/${example.phones}/`].filter(Boolean).join("\n"),
      "aria-label": `Play ${label}`,
      onclick: () => playSpans([{ ...example, indicators: [thumbnail] }]),
    },
    createSpectrogram(paddedSpan, Math.max(0.002, duration / 200)),
  );
  return thumbnail;
}

/** Creates a play-all button followed by the thumbnails. They are one tab stop, navigated with arrow keys. */
function createExampleStrip(classId, classExamples = []) {
  const examples = prepareExamples(classExamples, STRIP_CONTEXT_SECONDS, `strip ${classId}`);
  const playButton = createPlayButton(examples, `Play the examples of class ${classId}`);
  if (!playButton) return null;
  const controls = [playButton, ...examples.map((example) => example.thumbnail)];
  for (const thumbnail of controls.slice(1)) thumbnail.tabIndex = -1;
  const onkeydown = (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!step || event.altKey || event.metaKey) return;
    event.preventDefault();
    controls[controls.indexOf(event.target) + step]?.focus();
  };
  return createElement("div", { class: "strip", onkeydown }, controls);
}

/** Creates an inline element for each [label, percentage] pair. */
function createGoldLabels(labelPercentages) {
  return labelPercentages.map(([label, percentage]) =>
    createElement(
      "span",
      { class: "gold-label" },
      createElement("bdi", {}, formatGoldLabel(label)),
      createElement("small", {}, ` ${percentage}%`),
    ),
  );
}

function formatGoldLabel(label) {
  return label || "(none)";
}
