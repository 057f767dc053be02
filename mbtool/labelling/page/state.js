// The page's one state. Everything is drawn from it, at once, so it is what the screen shows.

export const state = {
  project: null, // as the server last described it
  view: "label",
  filters: {},
  cards: [],
  isLoading: true,
  total: 0, // of the cards that pass the filters
  currentId: null,
  selected: new Set(),
  isEnlarged: false,
  details: null, // of the enlarged image
  unsaved: new Map(), // how many changes each image has on their way, by its id
  undoable: [], // steps of this tab alone
  redoable: [],
  isUnreachable: false,
  failure: null,
  dismissedCheck: null,
};

const painters = [];

export const onUpdate = (...more) => painters.push(...more);

export function update(changes = {}) {
  Object.assign(state, changes);
  if (state.project) for (const paint of painters) paint();
}

export const currentCard = () => state.cards.find(({ id }) => id === state.currentId) ?? null;

/** What a key acts on. The enlarged view shows one image, whatever is ticked behind it. */
export function targets() {
  const ticked = state.isEnlarged ? [] : state.cards.filter(({ id }) => state.selected.has(id));
  return ticked.length || !currentCard() ? ticked : [currentCard()];
}

export const guessOf = (card) => card.guesses[0]?.[0] ?? null;
export const howOf = (card) => card.mark?.[1] ?? null;
export const checkStage = () => state.project.check?.stage ?? null;

export function isUndone(card) {
  if (state.view === "check") return howOf(card) !== "checked";
  if (state.view === "suspects") return card.is_suspect;
  return !card.mark && !card.label;
}

/** Enter and Skip never replace what a person has said, except where a label is in question. */
export const isFree = (card) => !card.label && [null, "skipped"].includes(howOf(card));

export function mayTakeGuess(card) {
  const isInQuestion = state.view === "suspects" && card.is_suspect;
  return Boolean(guessOf(card)) && state.view !== "check" && (isFree(card) || isInQuestion);
}
