// Sending decisions, undoing them, and keeping the page current with the server and with other tabs.
"use strict";

const POLL_MS = 1000;
const TOAST_MS = 6000;

let serverStatus = report.status;
let requestQueue = Promise.resolve(); // decisions are sent in the order in which they were made
let pendingCount = 0;
const ownStepIds = []; // made in this tab and in force
const undoneStepIds = [];
const toast = createElement("div", { id: "toast", role: "status", hidden: "" });
const banner = createElement("p", { id: "banner", role: "status", hidden: "" });
const undoButton = createButton("Undo", undoStep, { title: "Ctrl+Z", shortcut: "U" });
const redoButton = createButton("Redo", redoStep, { title: "Ctrl+Shift+Z" });
const retrainLink = createLinkButton("Retrain", "#retrain");
const statusListeners = new Set(); // each is dropped once it returns false

/** Queues `send`, which changes the decisions. Resolves to its result once it is stored, or to null after showing an error. */
function queueChange(send) {
  pendingCount++;
  const result = requestQueue.then(send).then(
    (value) => ((document.getElementById("error").hidden = true), value),
    (error) => (showError(new Error(`Not saved: ${error.message}`)), null),
  );
  requestQueue = result.then(() => --pendingCount || void updateStatus().catch(showError));
  return result;
}

/** Stores a decision about a system; see serve/actions.py for its fields. */
function sendDecision(systemIndex, decision) {
  const pickSpan = ({ recording, start, end }) => ({ recording, start, end });
  const spans = { tokens: decision.tokens?.map(pickSpan), replaced: decision.replaced?.map(pickSpan) };
  return queueChange(async () => recordStep(await requestJson(`systems/${systemIndex}/decisions`, { ...decision, ...spans })));
}

function recordStep(result) {
  if (result.stepId) {
    ownStepIds.push(result.stepId);
    undoneStepIds.length = 0;
    showToast(result.summary, createButton("Undo", () => setUndone(result.stepId, true)));
  }
  return result;
}

async function toggleStep(stepId, isUndone) {
  const { summary } = await requestJson(`steps/${stepId}/${isUndone ? "undo" : "redo"}`, {});
  const [from, to] = isUndone ? [ownStepIds, undoneStepIds] : [undoneStepIds, ownStepIds];
  if (from.includes(stepId)) from.splice(from.indexOf(stepId), 1);
  to.push(stepId);
  dispatchEvent(new Event("steptoggled"));
  showToast(`${isUndone ? "Undone" : "Redone"}: ${summary}`);
}

function setUndone(stepId, isUndone) {
  return queueChange(() => toggleStep(stepId, isUndone));
}

/** Undoes this tab's last step, or else the last of all. */
function undoStep() {
  queueChange(async () => {
    const stepId = ownStepIds.at(-1) ?? (await requestJson("status")).lastStepId;
    return stepId ? toggleStep(stepId, true) : showToast("There is nothing to undo.");
  });
}

function redoStep() {
  queueChange(() => (undoneStepIds.length ? toggleStep(undoneStepIds.at(-1), false) : showToast("There is nothing to redo.")));
}

function showToast(text, button = null) {
  setChildren(toast, createElement("bdi", {}, text), button).hidden = false;
  clearTimeout(toast.timeoutId);
  toast.timeoutId = setTimeout(() => (toast.hidden = true), TOAST_MS);
}

function hasUnsavedInput() {
  return pendingCount > 0 || Boolean(document.querySelector("dialog")) || [...main.querySelectorAll("input, textarea")].some((input) => input.isEdited?.());
}

/** Asks the server for its status, and shows the page anew if the decisions or the results have changed. */
async function updateStatus() {
  const requestId = (updateStatus.requestId = Math.random());
  const status = await requestJson("status");
  if (requestId !== updateStatus.requestId || pendingCount) return;
  const previous = serverStatus;
  serverStatus = status;
  showStatus();
  if (status.revision !== previous.revision) await renderPage({ isRefresh: true });
  if (["version", "hasStatistics"].some((key) => status[key] !== report.status[key]) && !hasUnsavedInput()) await reloadResults();
}

/** Loads the page again. Training may renumber the classes, so the address of a named class gets its name. */
async function reloadResults() {
  const [pageName, systemText, classText] = parseHash().components;
  if (pageName === "classes" && classText && serverStatus.version !== report.status.version) {
    const classEntry = await loadClasses(Number(systemText)).then(({ classesById }) => classesById.get(classText), () => null);
    replaceHash(formatHash(["classes", systemText, ...(classEntry?.name && !/^\d+$/.test(classEntry.name) ? [classEntry.name] : [])]));
  }
  location.reload();
}

function showStatus() {
  const { retraining, isBusy, hasNewDecisions, failure, isComputingStatistics, lastStepId } = serverStatus;
  const progress = retraining.state === "running" ? `Training: stage ${retraining.stage}` : "Training";
  setChildren(retrainLink, isBusy ? `${progress}…` : retraining.state === "failed" ? "Training failed" : "Retrain");
  retrainLink.classList.toggle("primary", hasNewDecisions && !isBusy);
  undoButton.classList.toggle("idle", !lastStepId);
  redoButton.classList.toggle("idle", !undoneStepIds.length);
  const message = failure || (isComputingStatistics && "Tightness, the order of tokens and any gold are being computed, once. The page will reload.");
  setChildren(banner, message).hidden = !message;
  for (const listener of statusListeners) if (listener() === false) statusListeners.delete(listener);
}

async function pollStatus() {
  try {
    if (!document.hidden) await updateStatus();
  } catch (error) {
    setChildren(banner, error.message).hidden = false;
  }
  setTimeout(pollStatus, POLL_MS);
}

function handleUndoKey(event) {
  const key = event.key.toLowerCase();
  if (!(event.ctrlKey || event.metaKey) || event.altKey || !["z", "y"].includes(key)) return;
  if (event.target.matches("input:not([type=checkbox]), textarea") && (event.target.isEdited?.() ?? true)) return;
  event.preventDefault();
  (key === "y" || event.shiftKey ? redoStep : undoStep)();
}

document.querySelector("nav").append(...["Queue", "Search", "Decisions"].map((title) => createElement("a", { href: `#${title.toLowerCase()}` }, title)));
document.querySelector("header").append(createElement("div", { class: "toolbar actions" }, undoButton, redoButton, retrainLink));
document.querySelector("header").after(banner);
document.body.append(toast);
addEventListener("keydown", handleUndoKey);
addEventListener("beforeunload", (event) => hasUnsavedInput() && event.preventDefault());
showStatus();
setTimeout(pollStatus, POLL_MS);
