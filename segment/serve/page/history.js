// The pages of all decisions and of retraining.
"use strict";

const RETRAINING_RESULTS = {
  finished: "Training has finished. The pages, the scores and the exports include your decisions.",
  stopped: "Training was stopped. Starting it again resumes it.",
  failed: "Training failed; the log says why. Your decisions are safe.",
};

pageFactories.set("decisions", async (_, parameters) => {
  const { steps, total, pageIndex, pageCount } = await requestJson(`steps?${parameters}`);
  const createRow = ([stepId, time, summary, isUndone]) =>
    createElement(
      "tr",
      { "data-key": stepId, class: isUndone && "undone" },
      createElement("td", { class: "number" }, new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" })),
      createElement("td", { class: "summary" }, createElement("bdi", {}, summary)),
      createElement("td", {}, createButton(isUndone ? "Redo" : "Undo", () => setUndone(stepId, !isUndone))),
    );

  const importLog = reuseNode("imports", () => createElement("ul", { role: "status", class: "imports" }));

  function importFiles({ target }) {
    for (const file of target.files) {
      const form = new FormData();
      form.append("file", file);
      queueChange(async () => {
        const { summary, stepIds } = await requestJson("corrections", form);
        ownStepIds.push(...stepIds);
        importLog.append(createElement("li", {}, summary));
      });
    }
    target.value = "";
  }

  const fileInput = createElement("input", { type: "file", multiple: "", accept: ".eaf,.TextGrid,.textgrid", "aria-label": "Corrected files", onchange: importFiles });
  const node = createElement(
    "section",
    {},
    createHeading("Decisions"),
    createElement("p", { class: "lead" }, "Each decision is saved at once in ", createElement("code", {}, report.decisionsPath), ". Back up that file with your recordings."),
    createElement(
      "div",
      { class: "card toolbar" },
      createElement("label", {}, "Import corrections from ELAN or Praat ", fileInput),
      createLinkButton("Download as text", "decisions.tsv", { download: "" }),
    ),
    importLog,
    createElement(
      "div",
      { class: "toolbar pager" },
      createElement("span", {}, total ? formatCount(total, "step") : "There are no decisions yet. The queue offers a start."),
      pageCount > 1 && createPager(pageIndex, pageIndex + 1 < pageCount, (values) => formatHash(["decisions"], values)),
    ),
    total > 0 && createElement("div", { class: "card scroll" }, createElement("table", { class: "steps" }, createElement("tbody", {}, steps.map(createRow)))),
  );
  return { node, title: "Decisions" };
});

pageFactories.set("retrain", () => {
  const spellerCheckbox = reuseNode("speller", () => createElement("input", { type: "checkbox" }));
  const sendCommand = (name) => requestQueue.then(() => requestJson(`retraining/${name}`, { addsSpeller: spellerCheckbox.checked })).then(updateStatus).catch(showError);
  const startButton = createButton("Start training", () => sendCommand("start"), { class: "button primary" });
  const stopButton = createButton("Stop", () => sendCommand("stop"));
  const [progressBar, message, log] = [createElement("progress", { "aria-label": "Training" }), createElement("span", { role: "status" }), createElement("pre", { class: "card" })];

  function showProgress() {
    const { retraining, isBusy, hasNewDecisions } = serverStatus;
    const isRunning = retraining.state === "running";
    const isOutdated = hasNewDecisions && !["failed", "stopped"].includes(retraining.state);
    const idleText = isOutdated ? "There are decisions since the last run." : (RETRAINING_RESULTS[retraining.state] ?? "");
    setChildren(message, isRunning ? `Stage ${retraining.stage}: ${retraining.title}` : isBusy ? "A run from the command line is using the experiment." : idleText);
    [startButton.disabled, stopButton.hidden, progressBar.hidden, log.hidden] = [isBusy, !isRunning, !isRunning, !retraining.log];
    if (isRunning) Object.assign(progressBar, { max: retraining.stageCount, value: retraining.stage + 0.5 });
    if (log.textContent !== retraining.log) log.textContent = retraining.log ?? "";
  }

  const node = createElement(
    "section",
    {},
    createHeading("Retrain"),
    createElement(
      "p",
      { class: "lead" },
      "This runs the recipe again, with your decisions and any new recordings of the corpus. Names and accepted tokens are kept, and named ",
      "classes gather tokens that sound like them. You can go on working meanwhile. The ELAN and Praat files and the word lists are then in ",
      createElement("code", {}, report.exportPath),
      ".",
    ),
    !report.runsSpeller &&
      createElement(
        "p",
        {},
        createElement("label", {}, spellerCheckbox, " Also learn to spell from my transcripts and names"),
        createElement("small", {}, ' (words-semisupervised; it needs the extra "pretrained", and downloads a model once)'),
      ),
    createElement("div", { class: "toolbar" }, startButton, stopButton, progressBar, message),
    log,
  );
  showProgress();
  return { node, title: "Retrain", onAttach: () => void statusListeners.add(() => node.isConnected && showProgress()) };
});
