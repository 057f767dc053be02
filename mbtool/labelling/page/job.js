// The job: its one line of progress, its curve of errors, and its end.

import { ask } from "./api.js";
import { classRow } from "./check.js";
import { sortedInto } from "./dialogs.js";
import { count, element, fill, find, percent, plural } from "./dom.js";
import { jobStage, state } from "./state.js";

const PURPOSES = {
  teach: "Teaching: these are the images that mbtool learns most from.",
  check: "Checking: these are drawn at random, to see if the guesses are good enough.",
  review: "Reviewing: these are the guesses that are likeliest to be wrong.",
};
const [WIDTH, HEIGHT] = [240, 80]; // of the curve's view box

export const limitText = (share) => `${Number((100 * share).toPrecision(6))}%`;

export function progressLine() {
  const { job, has_classifier: canGuess } = state.project;
  if (!canGuess) return "Name the classes of these images, and guesses will follow.";
  if (!job) return PURPOSES.teach;
  if (job.stage === "done") return "Every image has its class.";
  const { left, saving } = job;
  return [
    PURPOSES[job.stage],
    left === null ? "" : `About ${plural(left, "image")} to go.`,
    saving?.images > 0
      ? `Allowing ${limitText(saving.max_error)} errors would save ${count(saving.images)}.`
      : "",
  ].join(" ");
}

export function drawJob() {
  const { job, max_error: allowed } = state.project;
  find("#done").hidden = state.view !== "label" || jobStage() !== "done";
  if (job?.report) drawReport(job.report);
  find("#curve").hidden = !(job?.errors.length > 1);
  if (job?.errors.length > 1) drawCurve(job.errors, allowed);
}

function drawReport({
  judged,
  accepted,
  max_error: allowed,
  max_miss: missed,
  per_class: classes,
}) {
  const misses = missed ? `, and at most ${limitText(missed)} of the rare ones are missed` : "";
  find("#done .meaning").textContent = accepted
    ? `You labelled ${plural(judged, "image")}, and mbtool the other ${count(accepted)}. Nine times in ten, at most ${limitText(allowed)} of those are wrong${misses}, and every range below holds.`
    : `You labelled ${plural(judged, "image")}.`;
  fill(find("#done tbody"), classes, () => Object.entries(classes).map(classRow));
}

function drawCurve(errors, allowed) {
  const [[first], [last, now]] = [errors[0], errors.at(-1)];
  const highest = 1.1 * Math.max(allowed, ...errors.map(([, error]) => error));
  const y = (error) => HEIGHT * (1 - error / highest);
  const points = errors.map(([judged, error]) => [
    (WIDTH * (judged - first)) / (last - first),
    y(error),
  ]);
  find("#curve .errors").setAttribute("points", points.join(" "));
  find("#curve .limit").setAttribute("points", `0,${y(allowed)} ${WIDTH},${y(allowed)}`);
  find("#curve figcaption").textContent =
    `Wrong guesses, from ${count(first)} to ${count(last)} labels: now about ${percent(now)}. The dashes are your limit.`;
}

find("#finish").addEventListener("click", async ({ currentTarget: button }) => {
  const output = find("#done output");
  button.disabled = true;
  try {
    const done = await ask("finish");
    const saved = element(
      "p",
      {},
      "The classifier is saved as ",
      element("code", {}, done.name),
      ".",
    );
    output.replaceChildren(...sortedInto(done), saved);
    output.className = "";
  } catch (error) {
    Object.assign(output, { textContent: error.message, className: "error" });
  } finally {
    button.disabled = false;
  }
});
