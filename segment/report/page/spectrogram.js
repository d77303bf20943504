// Wide-band greyscale spectrograms, in which formants appear as dark bands.
"use strict";

const FFT_SIZE = 256;
const HANN_WINDOW = Float32Array.from({ length: 96 }, (_, i) => Math.sin((Math.PI * (i + 0.5)) / 96) ** 2);
const MAX_CANVAS_WIDTH = 16384;
const MAX_TASK_MS = 20;
const DYNAMIC_RANGE_DB = 56;
const COSINES = Float32Array.from({ length: FFT_SIZE / 2 }, (_, i) => Math.cos((2 * Math.PI * i) / FFT_SIZE));
const SINES = Float32Array.from({ length: FFT_SIZE / 2 }, (_, i) => -Math.sin((2 * Math.PI * i) / FFT_SIZE));
const BIT_REVERSED_INDICES = Uint8Array.from({ length: FFT_SIZE }, (_, i) =>
  parseInt([...i.toString(2).padStart(Math.log2(FFT_SIZE), "0")].reverse().join(""), 2),
);
// Only two spectrograms load at a time, so that a page or a sound that the user asks for need not wait.
const drawingQueues = [Promise.resolve(), Promise.resolve()];
let lastYieldTime = 0;

/**
 * Creates a canvas with the spectrogram of `span`, up to the Nyquist frequency, with a column every
 * `frameShiftSeconds`. It is drawn once it is in or near the viewport.
 */
function createSpectrogram(span, frameShiftSeconds) {
  const width = Math.min(Math.max(1, Math.round((span.end - span.start) / frameShiftSeconds)), MAX_CANVAS_WIDTH);
  const canvas = createElement("canvas", { width, height: FFT_SIZE / 2, "aria-hidden": "true" });
  async function drawSpectrogram() {
    await renderQueue; // the page that the user has asked for comes first
    if (!canvas.isConnected) return observer.observe(canvas);
    const samples = await loadSamples(span);
    if (performance.now() - lastYieldTime > MAX_TASK_MS) {
      await new Promise((resolve) => setTimeout(resolve)); // so that drawing does not block keyboard input
      lastYieldTime = performance.now();
    }
    drawLevels(canvas, computeLevels(samples, width));
  }
  const observer = new IntersectionObserver(
    (entries) => {
      if (!entries.some((entry) => entry.isIntersecting)) return;
      observer.disconnect();
      drawingQueues.push(drawingQueues.shift().then(drawSpectrogram).catch(showError));
    },
    { rootMargin: "600px" },
  );
  observer.observe(canvas);
  return canvas;
}

/** Returns the power in dB as a row-major image of `width` frames, with the highest frequency in row 0. */
function computeLevels(samples, width) {
  const height = FFT_SIZE / 2;
  const levels = new Float32Array(width * height);
  const real = new Float32Array(FFT_SIZE);
  const imaginary = new Float32Array(FFT_SIZE);
  for (let column = 0; column < width; column++) {
    const frameStart = Math.round(((column + 0.5) * samples.length) / width - HANN_WINDOW.length / 2);
    real.fill(0);
    imaginary.fill(0);
    for (let i = Math.max(0, 1 - frameStart); i < Math.min(HANN_WINDOW.length, samples.length - frameStart); i++) {
      real[BIT_REVERSED_INDICES[i]] = HANN_WINDOW[i] * (samples[frameStart + i] - 0.97 * samples[frameStart + i - 1]);
    }
    computeFft(real, imaginary);
    for (let bin = 0; bin < height; bin++) {
      const power = real[bin] * real[bin] + imaginary[bin] * imaginary[bin];
      levels[(height - 1 - bin) * width + column] = 10 * Math.log10(power + 1e-12);
    }
  }
  return levels;
}

/** Computes a radix-2 FFT in place. The input must be in bit-reversed order. */
function computeFft(real, imaginary) {
  for (let halfSize = 1; halfSize < FFT_SIZE; halfSize *= 2) {
    for (let k = 0; k < halfSize; k++) {
      const cosine = COSINES[(k * FFT_SIZE) / (2 * halfSize)];
      const sine = SINES[(k * FFT_SIZE) / (2 * halfSize)];
      for (let low = k, high = k + halfSize; low < FFT_SIZE; low += 2 * halfSize, high += 2 * halfSize) {
        const x = real[high] * cosine - imaginary[high] * sine;
        const y = real[high] * sine + imaginary[high] * cosine;
        real[high] = real[low] - x;
        imaginary[high] = imaginary[low] - y;
        real[low] += x;
        imaginary[low] += y;
      }
    }
  }
}

/** Draws `levels` as opacity, over the `DYNAMIC_RANGE_DB` below their maximum. */
function drawLevels(canvas, levels) {
  const image = new ImageData(canvas.width, canvas.height);
  const floorDb = levels.reduce((a, b) => Math.max(a, b), -DYNAMIC_RANGE_DB) - DYNAMIC_RANGE_DB;
  const pixels = image.data;
  for (let i = 0; i < levels.length; i++) {
    const level = Math.max(levels[i] - floorDb, 0) / DYNAMIC_RANGE_DB;
    pixels[4 * i + 3] = 280 * level * Math.sqrt(level);
  }
  // The option keeps the canvas off the GPU, where each of a list's 160 would become a layer.
  canvas.getContext("2d", { willReadFrequently: true }).putImageData(image, 0, 0);
}
