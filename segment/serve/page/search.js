// The search page. The query is in the address, except for an uploaded clip.
"use strict";

const MAX_CACHED_SEARCHES = 20;

const searches = new Map(); // by system and query: { result } or { error }, or {} while it runs
const uploadedClips = new Map(); // by the "clip" parameter

/** Returns the address of a search for `span`, whose hits are confirmed into `classId`. */
function getSearchHash(systemIndex, { recording, start, end }, classId) {
  return formatHash(["search", systemIndex], { recording, start, end, into: classId });
}

/** Returns the state of a search, and starts it if it is new. The page is refreshed when it ends. */
function getSearch(systemIndex, query) {
  const key = `${systemIndex} ${query}`;
  if (searches.has(key)) return searches.get(key);
  const form = new FormData();
  for (const [name, value] of query) form.append(name, name === "clip" ? uploadedClips.get(value) : value);
  const search = {};
  searches.set(key, search);
  if (searches.size > MAX_CACHED_SEARCHES) searches.delete(searches.keys().next().value);
  requestJson(`systems/${systemIndex}/search`, form)
    .then(
      (result) => (search.result = result),
      (error) => (search.error = error.message),
    )
    .then(() => parseHash().components[0] === "search" && renderPage({ isRefresh: true }));
  return search;
}

addEventListener("hashchange", () => searches.forEach((search, key) => search.error && searches.delete(key)));

pageFactories.set("search", async ([systemText], parameters) => {
  const systemIndex = report.systems[systemText] ? Number(systemText) : getDefaultSystemIndex();
  const query = new URLSearchParams([...parameters].filter(([name, value]) => name !== "into" && (name !== "clip" || uploadedClips.has(value))));
  const search = String(query) ? getSearch(systemIndex, query) : null;
  const hits = search?.result?.hits ?? [];
  const [tokens, { classesById }] = await Promise.all([requestJson(`systems/${systemIndex}/hits`, hits), loadClasses(systemIndex)]);
  const openQuery = (values) => (location.hash = formatHash(["search", systemIndex], values));
  const textAttributes = { type: "search", "aria-label": "Word", placeholder: "A word", value: query.get("text"), "aria-keyshortcuts": "/", required: "" };
  const textInput = reuseNode("text", () => createTextInput(textAttributes));

  function uploadClip({ target: { files: [file] } }) {
    if (!file) return;
    const key = `${uploadedClips.size + 1}. ${file.name}`;
    uploadedClips.set(key, file);
    openQuery({ clip: key });
  }

  const into = classesById.get(parameters.get("into"));
  const targetAttributes = { "aria-label": "Confirm into", ...getSuggestionAttributes(systemIndex), placeholder: "name or number", "aria-keyshortcuts": "N" };
  const targetInput = reuseNode("into", () => createTextInput({ ...targetAttributes, value: into ? into.name || into.id : query.get("text") }));
  targetInput.onkeydown = (event) => ["Enter", "Escape"].includes(event.key) && focusPage();

  function confirmHits(hits) {
    if (targetInput.value.trim()) return sendDecision(systemIndex, { action: "confirm", tokens: hits, target: targetInput.value });
    showToast("First name the class into which hits are confirmed.");
    setTimeout(() => targetInput.focus());
  }

  const describeHit = (token, index) => {
    const caption = token.classId && (token.text === token.classId ? `class ${token.classId}` : token.text);
    return { ...token, caption: [hits[index].score.toFixed(2), caption].filter(Boolean).join(" · "), href: getTimelineHash(token, systemIndex) };
  };
  const { accept, move } = defineTokenActions(systemIndex, null);
  const queryText = query.has("recording") ? `${query.get("recording")}, ${formatSpan(Number(query.get("start")), Number(query.get("end")))}` : query.get("text") ?? query.get("clip");
  const node = createElement(
    "section",
    {},
    createHeading("Search"),
    createElement(
      "div",
      { class: "card toolbar" },
      createForm({ class: "picker" }, () => openQuery({ text: textInput.value.trim() }), textInput, createElement("button", {}, "Search")),
      report.hasAudio && createElement("label", {}, "or a clip ", createElement("input", { type: "file", "aria-label": "Clip", onchange: uploadClip })),
      createSystemMenu(systemIndex, (index) => formatHash(["search", index], Object.fromEntries(query))),
    ),
    !search && createNote("To search for a span, select it on the timeline and press F. Recordings labelled by segment apply are searched too."),
    search && !search.result && createElement("p", { class: search.error && "failure", role: "status" }, search.error ?? "Searching… The first search builds an index, which takes longer."),
    search?.result && [
      createElement(
        "div",
        { class: "toolbar pager" },
        createElement("h2", {}, `${formatCount(hits.length, "hit")} for `, createElement("bdi", {}, queryText)),
        createElement("span", { class: "note" }, "Best first. ↑ ↓ move and play."),
        createElement("label", {}, "Confirm into ", createElement("kbd", {}, "N"), " ", targetInput),
      ),
      search.result.notes.map((note) => createNote(note)),
      createReviewedConcordance(tokens.map(describeHit), [{ ...accept, title: "Confirm", apply: confirmHits }, move]).node,
    ],
  );
  return { node, title: queryText ? `Search for ${queryText}` : "Search" };
});
