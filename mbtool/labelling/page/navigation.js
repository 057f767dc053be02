// Moving among the views and the images. The address keeps the view and its filters for a reload.

import { stepsToRow } from "./grid.js";
import { currentCard, isUndone, state, update } from "./state.js";
import { load } from "./sync.js";
import { VIEWS } from "./views.js";

const UNFILTERED = {
  label: "",
  show: "all",
  order: "least-sure",
  most_confidence: 1,
  least_unknown: 0,
};

export function open(view, filters = {}) {
  update({ view, filters: { ...UNFILTERED, ...state.filters, ...filters }, isEnlarged: false });
  const address = new URL(location);
  address.hash = new URLSearchParams({ view, ...(view === "browse" ? state.filters : {}) });
  history.replaceState(null, "", address);
  load();
}

export function openAsBefore(usualView) {
  const kept = new URLSearchParams(location.hash.slice(1));
  const typed = ([key, usual]) => [key, usual.constructor(kept.get(key) ?? usual)];
  // An image's id lasts only as long as the server, so the view "like" is not brought back.
  const isKept = Object.hasOwn(VIEWS, kept.get("view")) && kept.get("view") !== "like";
  const view = isKept ? kept.get("view") : usualView;
  open(view, Object.fromEntries(Object.entries(UNFILTERED).map(typed)));
}

export const mayFindLike = () =>
  Boolean(currentCard()) && state.view !== "check" && !currentCard().is_to_judge;

export function backOut() {
  if (state.isEnlarged) enlarge(false);
  else if (state.selected.size || state.view !== "like") update({ selected: new Set() });
  else open(state.viewBefore);
}

export function findLike() {
  if (!mayFindLike()) return;
  state.likeId = state.currentId;
  seek(null);
}

/** Shows the images that are like these words or, with none, like the chosen image. */
export function seek(words) {
  state.words = words;
  if (state.view !== "like") state.viewBefore = state.view;
  open("like");
}

const placeOf = (wanted) => state.cards.findIndex(({ id }) => id === wanted);

export function moveTo(id, isSelecting) {
  const ends = [placeOf(currentCard()?.id ?? id), placeOf(id)];
  const passed = isSelecting ? state.cards.slice(Math.min(...ends), Math.max(...ends) + 1) : [];
  update({ currentId: id, selected: new Set([...state.selected, ...passed.map((x) => x.id)]) });
}

export function move(across, down, isSelecting) {
  const place = currentCard() ? placeOf(state.currentId) + across + stepsToRow(down) : 0;
  const card = state.cards[Math.max(0, Math.min(place, state.cards.length - 1))];
  if (card) moveTo(card.id, isSelecting && !state.isEnlarged);
}

export function toggle(id) {
  if (placeOf(id) < 0 || state.isEnlarged) return;
  const selected = new Set(state.selected);
  if (!selected.delete(id)) selected.add(id);
  update({ selected });
}

export function selectAll() {
  if (state.view === "check" || state.isEnlarged) return;
  const cards = state.view === "label" ? state.cards.filter(isUndone) : state.cards;
  update({ selected: new Set(cards.map(({ id }) => id)) });
}

export const enlarge = (wanted) => update({ isEnlarged: wanted && Boolean(currentCard()) });
