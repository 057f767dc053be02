// The heading of the view, and the filters of Browse.

import { element, fill, find, findAll, percent } from "./dom.js";
import { maySkip } from "./marking.js";
import { isUndone, jobStage, state } from "./state.js";
import { VIEWS } from "./views.js";

const fields = find("#filters").elements;
let shownFilters = null;

export function drawFrame() {
  const { view, cards, isLoading } = state;
  find("main").dataset.view = view;
  const isDone = view === "label" && jobStage() === "done";
  find("#view-title").textContent = isDone ? "Done" : VIEWS[view].title;
  find("#view-hint").textContent = VIEWS[view].hint();
  for (const each of findAll("nav button")) each.ariaCurrent = String(each.dataset.view === view);
  for (const each of findAll("[data-for]")) each.hidden = each.dataset.for !== view;
  find("#empty").textContent = isLoading ? "Loading…" : VIEWS[view].empty;
  find("#empty").hidden = cards.length > 0;
  find("#more").hidden = view !== "browse" || isLoading || cards.length >= state.total;
  find("#other-images").hidden ||= isDone;
  find("#other-images").disabled = !cards.filter(isUndone).some(maySkip);
  find("#search").hidden = !state.project.can_search || view === "check";
  drawFilters(state.filters);
}

function drawFilters(filters) {
  const names = new Set([
    "",
    ...state.project.classes.map((each) => each.name),
    filters.label ?? "",
  ]);
  fill(fields.label, [...names], () =>
    [...names].map((value) =>
      element("option", { value, selected: value === filters.label }, value || "All classes"),
    ),
  );
  // Writing unchanged filters again would make a slider jump back while it is dragged.
  if (shownFilters === filters) return;
  for (const [key, value] of Object.entries((shownFilters = filters))) fields[key].value = value;
  drawSliders();
}

export function drawSliders() {
  fields.confidence_shown.value = percent(fields.most_confidence.valueAsNumber);
  fields.unknown_shown.value = percent(fields.least_unknown.valueAsNumber);
}

export const chosenFilters = () => ({
  label: fields.label.value,
  show: fields.show.value,
  order: fields.order.value,
  most_confidence: fields.most_confidence.valueAsNumber,
  least_unknown: fields.least_unknown.valueAsNumber,
});
