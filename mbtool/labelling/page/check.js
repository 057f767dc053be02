// The panels of a check: its start, its progress and its result.

import { count, element, find, name, percent, plural } from "./dom.js";

const start = find("#check-start");

export function drawCheck({ check, decisions }) {
  const stage = check?.stage;
  const unlabelled = Object.values(decisions).reduce((sum, each) => sum + each, 0);
  start.hidden = stage === "open" || stage === "done";
  find("#check-promise").textContent = `There are ${plural(unlabelled, "guess", "guesses")} to draw from.`;
  find("#check-progress").hidden = stage !== "open";
  find("#check-result").hidden = !check?.report;
  if (stage === "open") {
    Object.assign(find("#check-progress progress"), { max: check.size, value: check.judged });
    find("#check-progress span").textContent =
      `${count(check.judged)} of ${count(check.size)} judged`;
  }
  if (check?.report) drawResult(check);
}

function withInterval({ estimate, interval }, written) {
  if (!interval) return "–";
  return `${written(estimate)} (${written(interval[0])} to ${written(interval[1])})`;
}

function classRow([label, { count: images, recall, precision }]) {
  const shares = [recall, precision].map((each) => withInterval(each, percent));
  const cells = [name(label), withInterval(images, count), ...shares];
  return element("tr", {}, ...cells.map((each) => element("td", {}, each)));
}

function drawResult({ stage, report }) {
  const panel = find("#check-result");
  const wrong = (figure) => withInterval(figure, (share) => percent(share, 1));
  panel.classList.toggle("spent", stage === "spent");
  find(".figure", panel).textContent = `${plural(report.accepted, "answer")} accepted`;
  find(".meaning", panel).textContent = [
    report.accepted ? `Of those, ${wrong(report.accepted_error)} are wrong.` : "",
    `Of all answers, ${wrong(report.error)} are wrong.`,
    `The ranges are 95% intervals for the whole folder, from ${plural(report.judged, "verdict")}.`,
    ...report.warnings,
  ].join(" ");
  find("tbody", panel).replaceChildren(...Object.entries(report.per_class).map(classRow));
  find(".status", panel).textContent =
    stage === "spent"
      ? "This check is spent: it was of an earlier classifier. Start another to measure the present one."
      : "It holds for the present classifier, so sort or save now. Any new label will spend it.";
  find("#teach").hidden = stage === "spent";
}
