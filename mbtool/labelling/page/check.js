// The panels of a check: its start, its progress and its result.

import { count, find, percent, plural } from "./dom.js";

const start = find("#check-start");

export function drawCheck({ check, decisions }) {
  const stage = check?.stage;
  start.hidden = stage === "open" || stage === "done";
  start.elements.size.max = decisions.accept ?? 0;
  if (decisions.accept && start.elements.size.validity.rangeOverflow) {
    start.elements.size.value = decisions.accept;
  }
  drawPromise();
  find("#check-progress").hidden = stage !== "open";
  find("#check-result").hidden = !check?.interval;
  if (stage === "open") {
    Object.assign(find("#check-progress progress"), { max: check.size, value: check.judged });
    find("#check-progress span").textContent =
      `${count(check.judged)} of ${count(check.size)} judged`;
  }
  if (check?.interval) drawResult(check);
}

export function drawPromise() {
  const { valueAsNumber: size, max } = start.elements.size;
  const best =
    size > 0 ? ` If none is wrong, the error is under ${percent(1 - 0.025 ** (1 / size), 1)}.` : "";
  find("#check-promise").textContent =
    `There are ${plural(Number(max), "accepted answer")} to draw from.${best}`;
}

function drawResult({ stage, size, errors, accepted, interval: [low, high] }) {
  const panel = find("#check-result");
  panel.classList.toggle("spent", stage === "spent");
  find(".figure", panel).textContent = `${percent(low, 1)} to ${percent(high, 1)} wrong`;
  find(".meaning", panel).textContent =
    `${count(errors)} of the ${count(size)} that you judged ${errors === 1 ? "was" : "were"} wrong. With 95% ` +
    `confidence, the error among all ${count(accepted)} accepted answers lies in that range.`;
  find(".status", panel).textContent =
    stage === "spent"
      ? "This check is spent: it was of an earlier classifier. Start another to measure the present one."
      : "It holds for the present classifier, so sort or save now. Any new label will spend it.";
  find("#teach").hidden = stage === "spent";
}
