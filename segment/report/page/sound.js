// Audio playback. A span is an object with a `clip` (its location in an audio sprite), a `start` and an
// `end` in seconds of the recording, and optionally `indicators`, the elements to highlight while it plays,
// `onStart`, and `onProgress`, which is called with the time that is being played.
"use strict";

const FADE_SECONDS = 0.003; // prevents clicks at a span's boundaries
const PAUSE_MS = 280; // between consecutive spans
const MAX_CACHED_SPRITES = 400;

const decodingContext = new OfflineAudioContext(1, 1, report.sampleRate);

const loadSprite = memoize(async (sprite) => {
  const decoded = await decodingContext.decodeAudioData(await source.loadSound(sprite));
  return decoded.getChannelData(0);
}, MAX_CACHED_SPRITES);

/** Returns a copy of the samples from `start` to `end`, clamped to `clip`. */
async function loadSamples({ clip, start, end }) {
  const getSpriteOffset = (seconds) =>
    clip.offset - clip.first + Math.min(Math.max(Math.round(seconds * report.sampleRate), clip.first), clip.last);
  return (await loadSprite(clip.sprite)).slice(getSpriteOffset(start), getSpriteOffset(end));
}

/** Returns `span` extended by `seconds` on each side, clamped to its clip. */
function padSpan(span, seconds = Infinity) {
  const { clip, start, end } = span;
  return {
    ...span,
    start: Math.max(start - seconds, clip.first / report.sampleRate),
    end: Math.min(end + seconds, clip.last / report.sampleRate),
  };
}

let audioContext = null;
let playbackController = null;

function stopPlayback() {
  playbackController?.abort();
}

/** Stops any playback and plays `spans` in sequence. `button` is highlighted until the last one ends. */
async function playSpans(spans, button = null) {
  stopPlayback();
  audioContext ??= new AudioContext({ sampleRate: report.sampleRate });
  audioContext.resume();
  const { signal } = (playbackController = new AbortController());
  const clearHighlight = highlightElements([button], signal);
  try {
    for (const [index, span] of spans.entries()) {
      if (index) await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
      const samples = await loadSamples(span);
      if (signal.aborted) return;
      span.onStart?.();
      if (samples.length) await playSamples(samples, span, signal);
    }
  } catch (error) {
    showError(error);
  } finally {
    clearHighlight();
  }
}

/** Fades `samples` in place and plays them. Resolves when they end or `signal` is aborted. */
function playSamples(samples, { start, indicators = [], onProgress }, signal) {
  const fadeLength = Math.min(Math.round(FADE_SECONDS * report.sampleRate), samples.length >> 2);
  for (let i = 0; i < fadeLength; i++) {
    samples[i] *= i / fadeLength;
    samples[samples.length - 1 - i] *= i / fadeLength;
  }
  const buffer = new AudioBuffer({ length: samples.length, sampleRate: report.sampleRate });
  buffer.copyToChannel(samples, 0);
  const node = new AudioBufferSourceNode(audioContext, { buffer });
  node.connect(audioContext.destination);
  node.start();
  signal.addEventListener("abort", () => node.stop());
  const startTime = performance.now();
  (function reportProgress() {
    const seconds = (performance.now() - startTime) / 1000;
    if (!onProgress || signal.aborted || seconds > buffer.duration) return;
    onProgress(start + seconds);
    requestAnimationFrame(reportProgress);
  })();
  for (const indicator of indicators) indicator.style.setProperty("--playback-duration", `${buffer.duration}s`);
  const clearHighlight = highlightElements(indicators, signal);
  return new Promise((resolve) => node.addEventListener("ended", resolve)).then(clearHighlight);
}

/** Gives `elements` the CSS class "playing" until `signal` is aborted or the returned function is called. */
function highlightElements(elements, signal) {
  const setPlaying = (isPlaying) => elements.forEach((element) => element?.classList.toggle("playing", isPlaying));
  document.body.getBoundingClientRect(); // forces a reflow, so that an animation that was just removed restarts
  setPlaying(true);
  signal.addEventListener("abort", () => setPlaying(false));
  return () => signal.aborted || setPlaying(false);
}

/**
 * Creates a button that toggles playback of `spans`, or returns null if none of them has audio.
 * `selectSpans` chooses among them when it is pressed.
 */
function createPlayButton(spans, label, text = null, { shortcut, selectSpans = () => spans } = {}) {
  if (!spans.some((span) => span.clip)) return null;
  const onclick = () => (button.classList.contains("playing") ? stopPlayback() : playSpans(selectSpans(), button));
  const button = createButton(text, onclick, { class: "play", "aria-label": label, title: label, shortcut });
  return button;
}
