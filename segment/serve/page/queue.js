// The queue: the class, token or utterance that is most worth checking, on its usual page.
"use strict";

const QUEUE_QUESTIONS = {
  class: "What is this class? Name it, merge it or reject it.",
  token: "Is the selected token right? Accept, reject or move it.",
  utterance: "What is said here? Correct the transcript.",
};

const skippedItems = report.systems.map(() => []);
let currentItemKey = null; // stays on the page while the user works on it, although others may overtake it

addEventListener("steptoggled", () => (currentItemKey = null));

pageFactories.set("queue", async ([systemText], parameters) => {
  const systemIndex = report.systems[systemText] ? Number(systemText) : getDefaultSystemIndex();
  const getKey = (item) => `${systemIndex} ${item.kind} ${item.classId ?? getSpanKey(item)}`;
  const items = await requestJson(`systems/${systemIndex}/queue`, skippedItems[systemIndex]);
  const item = items.find((each) => getKey(each) === currentItemKey) ?? items[0];
  const isNewItem = item && getKey(item) !== currentItemKey;
  if (isNewItem) replaceHash(formatHash(["queue", systemIndex]));
  currentItemKey = item ? getKey(item) : null;
  const page = item && (await createItemPage(systemIndex, item, isNewItem ? new URLSearchParams() : parameters));

  function skipItem() {
    skippedItems[systemIndex].push(item);
    renderPage({ isRefresh: true });
  }

  function onAttach() {
    const focusTarget = page?.onAttach?.();
    if (!isNewItem) return focusTarget;
    // After the router has restored the view of the previous item
    queueMicrotask(() => {
      scrollTo(0, 0);
      page.onAttach?.();
      if (item.kind === "utterance") main.querySelector("#transcript")?.focus({ preventScroll: true });
      else if (focusTarget) focusTarget.focus({ preventScroll: true });
      else focusPage();
      if (navigator.userActivation?.hasBeenActive) playItem(item);
    });
  }

  const question = item ? [createElement("strong", {}, QUEUE_QUESTIONS[item.kind]), " ", item.reason] : "Nothing more is worth checking in this system.";
  const header = createElement(
    "div",
    { class: "card toolbar question" },
    createElement("span", { role: "status" }, question),
    createSystemMenu(systemIndex, (index) => formatHash(["queue", index])),
    item && createButton("Skip", skipItem, { shortcut: "K" }),
  );
  return { node: createElement("div", {}, header, page?.node ?? createHeading("Queue")), onAttach, title: "Queue" };
});

async function createItemPage(systemIndex, item, parameters) {
  if (item.kind === "class") {
    const getHash = (changes) => formatHash(["queue", systemIndex], { ...Object.fromEntries(parameters), ...changes });
    return createClassPage(systemIndex, item.classId, parameters, getHash);
  }
  const { recording, start, end } = item;
  const utterance = await requestJson(`timeline${formatQuery({ recording, start, end })}`);
  const findSelection = (timeline) => item.kind === "token" && findTimelineSelection(timeline, recording, systemIndex, { start, end });
  return createUtterancePage({ utterance, heading: createElement("bdi", {}, recording), findSelection });
}

/** Plays a token, an utterance, or the tokens of a class in a row. */
function playItem(item) {
  if (item.kind === "token") main.querySelector('.segment[aria-current="true"]')?.click();
  else main.querySelector('.play[aria-keyshortcuts="P"]')?.click();
}
