// Charts of a system's classes.
"use strict";

/** Creates a log-log plot of class size by rank. `sizeHistogram` has [size, class count] pairs, largest first. */
function createSizeChart(sizeHistogram) {
  const [left, right, top, bottom] = [52, 400, 12, 232];
  const classCount = sizeHistogram.reduce((sum, [, count]) => sum + count, 0);
  const [[maxSize], [minSize]] = [sizeHistogram[0], sizeHistogram.at(-1)];
  const createLogScale = (maxValue, from, to) => (value) =>
    from + ((to - from) * Math.log(value)) / Math.log(1.25 * maxValue);
  const [scaleX, scaleY] = [createLogScale(classCount + 1, left, right), createLogScale(maxSize, bottom, top)];
  const computeTicks = (maxValue) =>
    [0, 1, 2, 3, 4, 5, 6, 7]
      .flatMap((power) => (maxValue > 300 ? [1] : [1, 2, 5]).map((digit) => digit * 10 ** power))
      .filter((tick) => tick <= 1.25 * maxValue);
  const createLabel = (x, y, anchor, content, transform) =>
    createElement("svg:text", { x, y, "text-anchor": anchor, transform }, content);
  let rank = 1;
  const stepPath = sizeHistogram.map(([size, count]) => `V${scaleY(size)}H${scaleX((rank += count))}`).join("");
  const sizeRange = `from ${formatNumber(maxSize)} tokens down to ${formatNumber(minSize)}`;
  const caption = `${formatCount(classCount, "class", "classes")}, ${sizeRange}`;
  return createElement(
    "figure",
    { class: "card size-chart" },
    createElement("h2", {}, "Class sizes by rank"),
    createElement(
      "svg:svg",
      { viewBox: "0 0 416 272", role: "img", "aria-label": caption },
      computeTicks(maxSize).map((tick) => [
        createElement("svg:path", { class: "grid", d: `M${left} ${scaleY(tick)}H${right}` }),
        createLabel(left - 6, scaleY(tick) + 4, "end", tick < 1000 ? tick : `${tick / 1000}k`),
      ]),
      computeTicks(classCount).map((tick) => [
        createElement("svg:path", { class: "grid", d: `M${scaleX(tick)} ${top}V${bottom}` }),
        createLabel(scaleX(tick), bottom + 16, "middle", formatNumber(tick)),
      ]),
      createElement("svg:path", { class: "area", d: `M${left} ${bottom}${stepPath}V${bottom}` }),
      createElement("svg:path", { class: "line", d: `M${left} ${scaleY(maxSize)}${stepPath}` }),
      createLabel((left + right) / 2, bottom + 35, "middle", "rank"),
      createLabel(-(top + bottom) / 2, 12, "middle", "tokens", "rotate(-90)"),
    ),
    createNote(`${caption}. Both axes are logarithmic.`),
  );
}

/** Creates the unit-by-phone heat map: the percentage of each class's duration in each gold phone. */
function createPhoneMap(systemIndex, { classes, phones, percentages }) {
  const createCell = (className, percentage, column) =>
    percentage
      ? createElement("td", {
          style: `--opacity: ${Math.sqrt(percentage / 100).toFixed(2)}`,
          title: `class ${className}: ${percentage}% ${phones[column]}`,
        })
      : createElement("td");
  const rows = classes.map((className, row) => {
    const link = createElement("a", { href: formatHash(["classes", systemIndex, className]), tabindex: -1 }, className);
    const cells = percentages[row].map((percentage, column) => createCell(className, percentage, column));
    return createElement("tr", {}, createElement("th", { scope: "row" }, link), cells);
  });
  const headers = phones.map((phone) => createElement("th", { scope: "col" }, createElement("bdi", {}, phone)));
  const isTruncated = classes.length < report.systems[systemIndex].classCount;
  return createElement(
    "figure",
    { class: "card phone-map" },
    createElement("h2", {}, "Units by gold phone"),
    createElement(
      "div",
      { class: "scroll", tabindex: 0, role: "region", "aria-label": "Units by gold phone" },
      createElement(
        "table",
        { class: phones.some((phone) => phone.length > 2) && "vertical-headers" },
        createElement("thead", {}, createElement("tr", {}, createElement("td"), headers)),
        createElement("tbody", {}, rows),
      ),
    ),
    createNote(
      isTruncated ? `A row is one of the ${classes.length} largest classes. ` : "A row is a class. ",
      "The darker a cell, the more of the class's duration lies in that phone. Phones are sorted by frequency.",
    ),
  );
}
