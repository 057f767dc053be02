// The classes, the progress and the outlook.

import { count, element, find, findAll, name, plural } from "./dom.js";

const DECISIONS = { accept: "Accepted", review: "To review", unknown: "Unknown" };
const MOST_KEYS = 9;

/** Classes in the order of their keys, with null for a free one. A class keeps its key while others come and go. */
export const keyed = [];

export function renameKey(old, now) {
  if (keyed.includes(old) && !keyed.includes(now)) keyed[keyed.indexOf(old)] = now;
}

export function drawSidebar(state, { onClass, onRename, onDecision }) {
  const classes = new Map(state.classes.map((each) => [each.name, each]));
  keyed.forEach((label, place) => (keyed[place] = classes.has(label) ? label : null));
  for (const label of classes.keys()) {
    if (!keyed.includes(label))
      keyed[keyed.includes(null) ? keyed.indexOf(null) : keyed.length] = label;
  }

  function classRow(label, place) {
    const { labelled, guessed } = classes.get(label);
    const key = element("kbd", { className: place < MOST_KEYS ? "" : "unused" }, String(place + 1));
    const counts = element(
      "span",
      { className: "number" },
      element("b", {}, count(labelled)),
      ` · ${count(guessed)}`,
    );
    const show = element(
      "button",
      { className: "plain show", onclick: () => onClass(label) },
      key,
      name(label),
      counts,
    );
    const properties = {
      className: "plain rename",
      title: "Rename or merge",
      ariaLabel: `Rename or merge ${label}`,
    };
    return element(
      "li",
      {},
      show,
      element("button", { ...properties, onclick: () => onRename(label) }, "✎"),
    );
  }

  function decisionRow([decision, text]) {
    const number = element("span", { className: "number" }, count(state.decisions[decision] ?? 0));
    const parts = [
      element("span", { className: `dot ${decision}` }),
      element("span", {}, text),
      number,
    ];
    return element(
      "li",
      {},
      element("button", { className: "plain show", onclick: () => onDecision(decision) }, ...parts),
    );
  }

  document.title = `${state.title} · mbtool label`;
  find("#title").textContent = state.title;
  find("#classes").replaceChildren(
    ...keyed.flatMap((label, place) => (label ? [classRow(label, place)] : [])),
  );
  find("#no-classes").hidden = classes.size > 0;
  find("#class-names").replaceChildren(
    ...[...classes.keys()].map((value) => element("option", { value })),
  );
  Object.assign(find("#suspect-count"), { textContent: state.suspects, hidden: !state.suspects });
  find("#reading").hidden = state.read === state.total;
  find("#reading-text").textContent =
    `Reading images: ${count(state.read)} of ${count(state.total)}`;
  Object.assign(find("#reading progress"), { max: state.total, value: state.read });
  find("#outlook").hidden = !state.has_classifier;
  find("#decisions").replaceChildren(...Object.entries(DECISIONS).map(decisionRow));
  find("#decision-bar").replaceChildren(
    ...Object.keys(DECISIONS).map((each) => segment(each, state)),
  );
  drawLimit(state);
  drawNotes(state);
}

function drawLimit({ max_error: allowed, shortfalls }) {
  const [select, value] = [find("#max-error"), String(allowed)];
  const written = `${Number((100 * allowed).toPrecision(6))}%`;
  if (![...select.options].some((each) => each.value === value)) {
    select.append(element("option", { value }, written));
  }
  select.value = value;
  find("#backing").textContent =
    shortfalls.join(" ") ||
    `In nine uses of ten, at most ${written} of the accepted answers are wrong.`;
}

function segment(decision, state) {
  const node = element("span", { className: decision });
  node.style.flexGrow = state.decisions[decision] ?? 0;
  return node;
}

function drawNotes(state) {
  const labelled = state.classes.reduce((sum, each) => sum + each.labelled, 0);
  find("#saved").textContent = `${plural(labelled, "label")}, kept in ${state.labels_file}.`;
  for (const each of findAll(".labels-file")) each.textContent = state.labels_file;
  const notes = [...state.warnings, ...state.problems.some.map((each) => `Unreadable: ${each}`)];
  find("#notes").hidden = !notes.length;
  find("#notes summary").textContent = plural(
    state.warnings.length + state.problems.count,
    "warning",
  );
  find("#notes ul").replaceChildren(...notes.map((each) => element("li", {}, each)));
}
