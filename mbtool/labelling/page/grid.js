// The grid of images: their cards, the cursor and the selection.

import { element, find, meter, name, percent } from "./dom.js";

const ASIDE = { none: "None of these", checked: "None of these", skipped: "Skipped" };
const DECISIONS = { review: "review", unknown: "unknown" };

export const guessOf = (card) => card.guesses[0]?.[0] ?? null;

export class Grid {
  cards = [];
  cursor = 0;
  selected = new Set();
  #node = find("#grid");
  #nodes = new Map();

  constructor({ onEnlarge, onMove }) {
    Object.assign(this, { onEnlarge, onMove });
  }

  get current() {
    return this.cards[this.cursor];
  }

  /** What a key would label. */
  get targets() {
    const chosen = this.cards.filter((card) => this.selected.has(card.id));
    return chosen.length || !this.current ? chosen : [this.current];
  }

  get columns() {
    return getComputedStyle(this.#node).gridTemplateColumns.split(" ").length;
  }

  show(cards, cursor = 0) {
    this.cards = cards;
    this.selected.clear();
    this.#nodes = new Map(cards.map(({ id }) => [id, this.#nodes.get(id) ?? this.#frame(id)]));
    this.#node.replaceChildren(...this.#nodes.values());
    this.renew(cards);
    this.moveTo(cursor);
  }

  /** The same images in the same places, with newer labels and guesses. */
  renew(cards) {
    const newer = new Map(cards.map((card) => [card.id, card]));
    this.cards = this.cards.map((card) => newer.get(card.id) ?? card);
    for (const card of cards.filter(({ id }) => this.#nodes.has(id))) {
      const node = this.#nodes.get(card.id);
      node.classList.toggle("done", Boolean(card.mark || card.label));
      find("img", node).alt = card.name;
      find("figcaption", node).replaceChildren(...caption(card));
    }
    this.#paint();
  }

  moveTo(place, selecting = false) {
    const [from, to] = [this.cursor, Math.max(0, Math.min(place, this.cards.length - 1))];
    if (selecting) {
      const passed = this.cards.slice(Math.min(from, to), Math.max(from, to) + 1);
      for (const { id } of passed) this.selected.add(id);
    }
    this.cursor = to;
    this.#paint();
    this.#nodes.get(this.current?.id)?.scrollIntoView({ block: "nearest" });
  }

  toggle(id) {
    if (!this.selected.delete(id) && this.#nodes.has(id)) this.selected.add(id);
    this.#paint();
  }

  select(cards) {
    this.selected = new Set(cards.map(({ id }) => id));
    this.#paint();
  }

  #frame(id) {
    const tick = element("span", { className: "tick-box", title: "Select" });
    const image = element("img", { src: `image/${id}/small`, loading: "lazy", draggable: false });
    const node = element(
      "figure",
      { id: `card-${id}`, role: "option" },
      image,
      tick,
      element("figcaption"),
    );
    node.addEventListener("click", (event) => {
      this.moveTo(
        this.cards.findIndex((card) => card.id === id),
        event.shiftKey,
      );
      if (event.target === tick || event.ctrlKey || event.metaKey) this.toggle(id);
      else if (!event.shiftKey) this.onEnlarge();
    });
    return node;
  }

  #paint() {
    for (const [id, node] of this.#nodes) {
      node.classList.toggle("current", id === this.current?.id);
      node.ariaSelected = String(this.selected.has(id));
    }
    this.#node.setAttribute("aria-activedescendant", this.current ? `card-${this.current.id}` : "");
    this.onMove();
  }
}

function caption(card) {
  const [guess, confidence] = card.guesses[0] ?? [];
  const line = (kind, ...parts) => element("span", { className: `line ${kind}` }, ...parts);
  const note = (...parts) => element("span", { className: "note" }, ...parts);
  if (card.label) {
    const isDoubted = guess && guess !== card.label && (card.is_suspect || card.decision);
    const below = isDoubted ? note("looks like ", name(guess)) : note(name(card.name));
    return [line("own", name(card.label)), below];
  }
  if (card.mark) return [line("aside", ASIDE[card.mark[1]]), note(name(card.name))];
  if (card.is_to_judge) return [line("aside", "To judge"), note(name(card.name))];
  if (!guess) return [line("aside", "No guess yet"), note(name(card.name))];
  return [
    line("", name(guess), element("span", { className: "number" }, percent(confidence))),
    note(meter(confidence, card.decision), DECISIONS[card.decision] ?? null),
  ];
}
