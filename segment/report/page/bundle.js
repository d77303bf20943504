// The data source of the static report: scripts in data/, as a file:// page cannot fetch other files.
"use strict";

/** The controls that `segment serve` adds to the pages. The static report has none. */
const editing = null;
const SAMPLED_CONTEXT_SECONDS = 0.8;
const dataResolvers = new Map();

/** Loads the script data/<name>.js, and resolves to the value that it passes to `receiveData`. */
const loadData = memoize(
  (name) =>
    new Promise((resolve, reject) => {
      const src = `data/${name}.js`;
      // An intact script resolves the promise before its load event, so this call has no effect.
      const rejectLoad = () => reject(new Error(`${src} is missing or corrupt. Copy the whole report directory.`));
      dataResolvers.set(name, resolve);
      document.head.append(createElement("script", { src, onerror: rejectLoad, onload: rejectLoad }));
    }),
);

function receiveData(name, value) {
  dataResolvers.get(name)(value);
}

const source = {
  loadClassData: (systemIndex) => loadData(`classes-${systemIndex}`),
  loadLabelIndex: (systemIndex) => loadData(`labels-${systemIndex}`),
  loadExamples: async (systemIndex) => (await source.loadClassData(systemIndex)).examples,
  loadSound: async (sprite) => Uint8Array.from(atob(await loadData(`sound-${sprite}`)), (character) => character.charCodeAt(0)).buffer,

  /** Resolves to the `tokens` of a class in the sampled utterances. */
  async loadOccurrences(systemIndex, classId) {
    const tokens = (await loadData("utterances")).flatMap(({ systems, recording, speaker, clip }, utteranceIndex) => {
      const { segments } = systems[systemIndex];
      const describeContext = (first, end) => segments.slice(Math.max(first, 0), end).map(([, , , text, id]) => [id, text]);
      return segments.flatMap(([start, end, , text, id], index) => {
        if (id !== classId) return [];
        const [left, right] = [describeContext(index - CONTEXT_TOKEN_COUNT, index), describeContext(index + 1, index + 1 + CONTEXT_TOKEN_COUNT)];
        const href = formatHash(["utterances", utteranceIndex, systemIndex, index]);
        return [{ recording, speaker, start, end, text, left, right, href, clip: clip && narrowClip(clip, start, end) }];
      });
    });
    return { tokens };
  },

  /** Resolves to the sampled utterance that an address names, with its controls; see `createUtterancePage`. */
  async openUtterance([indexText = "0", tierText, segmentText]) {
    const utterances = await loadData("utterances");
    const index = /^\d+$/.test(indexText) ? Number(indexText) : -1;
    if (!utterances[index]) return { error: `The report has ${formatCount(utterances.length, "utterance")}, and none is “${indexText}”.` };
    const getHash = (step) => formatHash(["utterances", (index + step + utterances.length) % utterances.length]);
    const createOption = ({ recording, start, end }, i) =>
      createElement("option", { selected: i === index && "" }, `${i + 1}. ${recording}, ${formatSpan(start, end)}`);
    const onchange = (event) => (location.hash = getHash(event.target.selectedIndex - index));
    return {
      utterance: utterances[index],
      heading: ["Utterances ", createElement("small", {}, `${utterances.length} of ${formatNumber(report.utteranceCount)}`)],
      picker: createElement("select", { "aria-label": "Utterance", onchange }, utterances.map(createOption)),
      previousHash: getHash(-1),
      nextHash: getHash(1),
      findSelection: ({ tiers }) => tiers[tierText]?.segments?.[Number(segmentText)],
      getSelectionHash: ({ tierIndex, segmentIndex }) => formatHash(["utterances", index, tierIndex, segmentIndex]),
    };
  },
};

/** Returns the part of an utterance's `clip` that lies within `SAMPLED_CONTEXT_SECONDS` of a span. */
function narrowClip(clip, start, end) {
  const first = Math.max(clip.first, Math.round((start - SAMPLED_CONTEXT_SECONDS) * report.sampleRate));
  const last = Math.min(clip.last, Math.round((end + SAMPLED_CONTEXT_SECONDS) * report.sampleRate));
  return { sprite: clip.sprite, offset: clip.offset + first - clip.first, first, last };
}
