// The grid of images.

import { element, fill, find, meter, name, percent } from "./dom.js";
import { howOf, state } from "./state.js";

const ASIDE = { none: "None of these", checked: "None of these", skipped: "Skipped" };
const DECISIONS = { review: "review", unknown: "unknown" };

const grid = find("#grid");
let nodes = new Map(); // by each image's id
let scrolledTo = null;

/** How many cards away the nearest one is in the row below (1) or above (-1). */
export function stepsToRow(down) {
  const [all, current] = [[...nodes.values()], nodes.get(state.currentId)];
  const beyond = all.filter((node) => (node.offsetTop - current.offsetTop) * down > 0);
  if (!beyond.length) return down * all.length;
  const away = (node) =>
    1e4 * Math.abs(node.offsetTop - current.offsetTop) +
    Math.abs(node.offsetLeft - current.offsetLeft);
  return all.indexOf(beyond.reduce((a, b) => (away(b) < away(a) ? b : a))) - all.indexOf(current);
}

function headed(card, place, cards) {
  if (!card.group || card.group === cards[place - 1]?.group) return [nodes.get(card.id)];
  const title = state.view === "label" ? ["Guessed ", name(card.group)] : [`Group ${card.group}`];
  return [element("h3", { role: "presentation" }, ...title), nodes.get(card.id)];
}

export function drawGrid() {
  nodes = new Map(state.cards.map((card) => [card.id, nodes.get(card.id) ?? frame(card)]));
  const layout = state.cards.map(({ id, group }) => [id, group]);
  fill(grid, layout, () => state.cards.flatMap(headed));
  for (const card of state.cards) {
    const [node, isUnsaved] = [nodes.get(card.id), state.unsaved.has(card.id)];
    node.classList.toggle("done", Boolean(card.mark || card.label));
    node.classList.toggle("wrong", state.view === "check" && Boolean(card.wrong_answer));
    node.classList.toggle("current", card.id === state.currentId);
    node.classList.toggle("unsaved", isUnsaved);
    node.ariaSelected = String(state.selected.has(card.id));
    fill(find("figcaption", node), [card, isUnsaved, state.view, state.project.has_one_class], () =>
      caption(card),
    );
  }
  grid.setAttribute("aria-activedescendant", nodes.get(state.currentId)?.id ?? "");
  grid.ariaBusy = String(state.isLoading);
  if (scrolledTo !== state.currentId)
    nodes.get(state.currentId)?.scrollIntoView({ block: "nearest" });
  scrolledTo = state.currentId;
}

function frame({ id, name: alt }) {
  const image = element("img", {
    src: `image/${id}/small`,
    alt,
    loading: "lazy",
    draggable: false,
  });
  const tick = element("span", { className: "tick-box", title: "Select" });
  const node = element(
    "figure",
    { id: `card-${id}`, role: "option" },
    image,
    tick,
    element("figcaption"),
  );
  node.dataset.id = id;
  return node;
}

const line = (kind, ...parts) => element("span", { className: `line ${kind}` }, ...parts);
const note = (...parts) => element("span", { className: "note" }, ...parts);

export function caption(card) {
  const [guess, confidence] = card.guesses[0] ?? [];
  const label = card.label ?? (card.mark?.[0] || null);
  if (label) return [line("own", name(label)), remark(card, label, guess)];
  if (card.mark) return [line("aside", ASIDE[howOf(card)]), remark(card, null, guess)];
  if (card.is_to_judge) return [line("aside", "To judge"), note(name(card.name))];
  if (!guess) {
    const text = card.decision === "unknown" ? "Unknown" : "No guess yet";
    return [line("aside", text), note(name(card.name))];
  }
  // With one class, every guess has a probability of 1.
  if (state.project.has_one_class) return [line("guess", name(guess)), note(name(card.name))];
  return [
    line("guess", name(guess), element("span", { className: "number" }, percent(confidence))),
    note(meter(confidence, card.decision), DECISIONS[card.decision] ?? null),
  ];
}

function remark(card, label, guess) {
  if (!label && guess && howOf(card) === "skipped") return note("guessed ", name(guess));
  if (state.unsaved.has(card.id)) return note("saving…");
  if (card.wrong_answer) return note("wrongly guessed ", name(card.wrong_answer));
  if (card.is_replaced) return note("new picture", ...(guess ? [", like ", name(guess)] : []));
  if (card.is_suspect && guess) return note("looks like ", name(guess));
  return note(name(card.name));
}
