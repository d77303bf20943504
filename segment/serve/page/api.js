// The data source of `segment serve`. Addresses are relative, as the path begins with the server's token.
"use strict";

/** Resolves to the response of a request, or rejects with the server's message. A `body` makes it a POST. */
async function sendRequest(path, body = null) {
  const isJson = body && !(body instanceof FormData);
  const headers = { "Results-Version": report.status.version, ...(isJson && { "Content-Type": "application/json" }) };
  const response = await fetch(path, { method: body ? "POST" : "GET", headers, body: isJson ? JSON.stringify(body) : body }).catch(() => null);
  if (response?.ok) return response;
  if (!response || response.status === 403) {
    throw new Error("The server has ended. Run segment serve again, and open the address that it prints.");
  }
  const { error } = await response.json().catch(() => ({ error: response.statusText }));
  throw new Error(error);
}

async function requestJson(path, body = null) {
  return (await sendRequest(path, body)).json();
}

function formatQuery(parameters) {
  return `?${new URLSearchParams(parameters)}`;
}

/** Returns the address of the timeline of `view`, with the span `selection` selected in a tier. */
function getTimelineHash(view, tierIndex, selection = view) {
  const formatRange = ({ start, end }) => `${+start.toFixed(4)}-${+end.toFixed(4)}`;
  return formatHash(["utterances", view.recording, formatRange(view), ...(isPresent(tierIndex) ? [tierIndex, formatRange(selection)] : [])]);
}

/** Parses "61.8", "1:01.8" or "61,8" as seconds, and two of them joined by "-" as a span. Returns null for other text. */
function parseRange(text = "") {
  const times = text.split("-").map((time) => time.trim().replace(/ ?s$/, "").replace(",", "."));
  if (times.length > 2 || !times.every((time) => /^(\d+:){0,2}(\d+\.?\d*|\.\d+)$/.test(time))) return null;
  const [start, end = start] = times.map((time) => time.split(":").reduce((seconds, part) => 60 * seconds + Number(part), 0));
  return { start, end };
}

/** Returns the segment of a tier that is most like `range`, or else `range` as a selection of its own. */
function findTimelineSelection({ tiers, utteranceSpan }, recording, tierIndex, range) {
  const getMatch = ({ start, end }) => (Math.min(end, range.end) - Math.max(start, range.start)) / (Math.max(end, range.end) - Math.min(start, range.start));
  const [segment] = (tiers[tierIndex]?.segments ?? []).filter((each) => getMatch(each) > 0.9).sort((a, b) => getMatch(b) - getMatch(a));
  return segment ?? { ...range, recording, clip: utteranceSpan.clip, tierTitle: "Selection", tierIndex: Number(tierIndex) || 0 };
}

const loadStoredClasses = memoize((systemIndex) => Promise.all(["classes", "spellings"].map((name) => requestJson(`systems/${systemIndex}/${name}`))));

/** Loads the classes for a `key` of the system's index and the revision of the decisions. */
const loadReviewedClasses = memoize(async (key) => {
  const systemIndex = parseInt(key);
  const [[stored, spellings], changes] = await Promise.all([loadStoredClasses(systemIndex), requestJson(`systems/${systemIndex}/changes`)]);
  const ids = new Set([...stored.rows.map(([id]) => id), ...Object.keys(changes)]);
  for (const id of Object.keys(spellings)) if (ids.has(id)) changes[id] = { ...spellings[id], ...changes[id] };
  return { ...stored, changes };
}, report.systems.length);

const source = {
  loadClassData: (systemIndex) => loadReviewedClasses(`${systemIndex} ${serverStatus.revision}`),
  loadLabelIndex: memoize((systemIndex) => requestJson(`systems/${systemIndex}/labels`)),
  loadExamples: (systemIndex, classIds) => requestJson(`systems/${systemIndex}/examples${formatQuery(classIds.map((id) => ["class", id]))}`),
  loadSound: async (url) => (await sendRequest(url)).arrayBuffer(),

  /** Resolves to one page of a class's `tokens`, their `total`, and the index of the `first`. */
  async loadOccurrences(systemIndex, classId, parameters) {
    const page = await requestJson(`systems/${systemIndex}/classes/${classId}?${parameters}`);
    return { ...page, tokens: page.tokens.map((token) => ({ ...token, href: getTimelineHash(token, systemIndex) })) };
  },

  /** Resolves to the part of a recording that an address names, with its controls; see `createUtterancePage`. */
  async openUtterance([recording, timeText]) {
    const isFirst = timeText === undefined && /^0?$/.test(recording ?? "");
    const range = parseRange(timeText ?? "0");
    if (!range) return { error: `“${timeText}” is not a time. Give seconds, as in 61.8, or minutes and seconds, as in 1:01.8.` };
    const utterance = await requestJson(`timeline${isFirst ? "" : formatQuery({ recording, ...range })}`).catch((error) => ({ error: error.message }));
    if (utterance.error) return utterance;
    const view = isFirst ? utterance.transcript : { recording, ...range };
    return {
      utterance,
      heading: ["Utterances ", createElement("small", {}, `${utterance.recording}, ${utterance.duration.toFixed(1)} s long`)],
      picker: createRecordingPicker(utterance.recording, (utterance.transcript ?? view).start),
      previousHash: getTimelineHash(utterance.previous),
      nextHash: getTimelineHash(utterance.next),
      findSelection(timeline) {
        const [, , , tierText, selectionText] = parseHash().components;
        const selection = parseRange(selectionText);
        if (!selection) timeline.centreView(view.start);
        return selection && findTimelineSelection(timeline, utterance.recording, tierText, selection);
      },
      getSelectionHash: (segment) => getTimelineHash(view, segment.tierIndex, segment),
    };
  },
};

/** Creates the form that opens any recording at any time. */
function createRecordingPicker(recording, seconds) {
  const suggestions = createElement("datalist", { id: "recordings" });
  const loadTitles = () => requestJson(`recordings${formatQuery({ text: nameInput.value.trim() })}`);
  async function suggestTitles() {
    setChildren(suggestions, (await loadTitles()).map((value) => createElement("option", { value })));
    timeInput.value = 0;
  }
  const createInput = (key, attributes) => reuseNode(key, () => createElement("input", { autocomplete: "off", ...attributes }));
  const nameInput = createInput("recording", { "aria-label": "Recording", list: "recordings", value: recording, "aria-keyshortcuts": "/" });
  const timeInput = createInput("time", { "aria-label": "Time", title: "Seconds, or minutes:seconds", size: 7, value: +seconds.toFixed(3) });
  nameInput.oninput = () => suggestTitles().catch(showError);
  async function openRecording() {
    const [text, titles] = [nameInput.value.trim(), await loadTitles()];
    location.hash = formatHash(["utterances", titles.includes(text) ? text : (titles[0] ?? text), timeInput.value.trim() || "0"]);
  }
  return createForm({ class: "picker" }, openRecording, nameInput, suggestions, timeInput, createElement("button", {}, "Go"));
}
