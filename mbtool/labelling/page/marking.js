// Giving marks, and taking them back. Each command takes its images and its class from the state
// at the moment of the key press, shows the outcome at once, and saves it afterwards.

import { Outdated } from "./api.js";
import { agreesTo } from "./dialogs.js";
import { plural, toast } from "./dom.js";
import { pickClass } from "./picker.js";
import {
  checkStage,
  currentCard,
  guessOf,
  howOf,
  isClass,
  isFree,
  isUndone,
  mayTakeGuess,
  state,
  targets,
  update,
} from "./state.js";
import { bringBack, load, save, showClasses } from "./sync.js";
import { PAGE_SIZE } from "./views.js";

const ENDS_CHECK =
  "This changes the classifier, so the finished check will no longer apply to it. Sort or save first, if you want the classifier that was checked.";
const ALTERS_CHECK =
  "This changes a verdict of the finished check, and so its figures. Do that only to correct a slip.";
const UNTIL_RENEWED = { is_suspect: false, is_replaced: false, isStale: true };

const isSkip = ([, ...marks]) => marks.slice(0, 2).every((x) => !x || x[1] === "skipped");
const givenLabel = (id) => state.cards.find((card) => card.id === id)?.label;
const isKeeping = ([id, mark, was]) =>
  [mark, was].some((x) => x?.[1] === "confirmed") &&
  (mark?.[0] ?? givenLabel(id)) === (was?.[0] ?? givenLabel(id));
const isVerdict = ([, mark, was]) => (mark ?? was)?.[1] === "checked";
const reversed = (changes) => changes.map(([id, mark, was]) => [id, was, mark, true]);

/** Calls `act`, unless it would disturb an open check, or a finished one and the user declines. */
export function sparingTheCheck(changes, act) {
  const onlyVerdicts = changes.length > 0 && changes.every(isVerdict);
  if (changes.length && changes.every((x) => isSkip(x) || isKeeping(x))) act(false);
  else if (checkStage() === "open" && !onlyVerdicts) {
    toast("A check is under way. Finish it or give it up before you change other labels.", true);
  } else if (!["done", "paused"].includes(checkStage())) act(false);
  else agreesTo(onlyVerdicts ? ALTERS_CHECK : ENDS_CHECK).then((agrees) => agrees && act(true));
}

function show(changes) {
  const marks = new Map(changes.map(([id, mark]) => [id, mark]));
  const marked = (card, mark) => ({ ...card, mark, label: mark?.[0] || null, ...UNTIL_RENEWED });
  const cards = state.cards.map((x) => (marks.has(x.id) ? marked(x, marks.get(x.id)) : x));
  update({ cards, selected: new Set() });
}

/** A new class takes the first free key, as it will on the server. */
function withClass(classes, name) {
  let key = 1;
  while (classes.some((each) => each.key === key)) key += 1;
  return [...classes, { name, key, labelled: 0, guessed: 0 }].sort((a, b) => a.key - b.key);
}

async function apply(changes, confirmed) {
  const ids = changes.map(([id]) => id);
  const saving = save("change", { changes, confirmed }, ids);
  const added = new Set(changes.map(([, to]) => to?.[0]).filter((x) => x && !isClass(x)));
  if (added.size) showClasses([...added].reduce(withClass, state.project.classes), saving);
  show(changes);
  try {
    await saving;
  } catch (error) {
    show(reversed(changes));
    toast(`${plural(ids.length, "image")} could not be changed. ${error.message}`, true);
    throw error;
  }
}

export function remember(step) {
  update({ undoable: [...state.undoable, step], redoable: [] });
  return step;
}

const without = (steps, step) => steps.filter((each) => each !== step);

/** `markOf` returns a card's new mark as [label, how], or null to clear the mark. */
function mark(cards, markOf, text) {
  const changes = cards.map((card) => [card.id, markOf(card), card.mark]);
  if (!changes.length) return;
  sparingTheCheck(changes, (confirmed) => {
    const step = remember({ changes, cards, text: `${text} ${plural(cards.length, "image")}` });
    apply(changes, confirmed).then(
      () => cards.length > 1 && toast(`You ${step.text}. Press Z to undo.`),
      () => update({ undoable: without(state.undoable, step) }),
    );
    if (changes[0][1]) moveOnFrom(cards.at(-1));
  });
}

function moveOnFrom(last) {
  const later = state.cards.slice(state.cards.findIndex(({ id }) => id === last.id) + 1);
  const next = state.view === "browse" ? later[0] : [...later, ...state.cards].find(isUndone);
  if (!next && state.view === "label") load();
  else update({ currentId: next?.id ?? null, isEnlarged: state.isEnlarged && Boolean(next) });
}

const asLabel = (label) => [label, state.view === "check" ? "checked" : "labelled"];

export const give = (label, cards = targets()) =>
  mark(cards, () => asLabel(label), `gave “${label}” to`);

export function giveByKey(key) {
  const label = state.project.classes.find((each) => each.key === key)?.name;
  if (label) give(label);
}

/** `typed` is the start of a name, for a user who simply begins to type one. */
export function choose(typed = "") {
  const cards = targets();
  const classes = state.project.classes.map((each) => each.name);
  const guesses = cards.length === 1 ? cards[0].guesses : [];
  if (cards.length) pickClass(classes, guesses, (label) => give(label, cards), typed);
}

const groupMates = () =>
  state.cards.filter((card) => card.group && card.group === currentCard()?.group && isUndone(card));

export function toName() {
  if (state.view !== "groups") return [];
  return state.selected.size && !state.isEnlarged ? targets() : groupMates();
}

export function nameGroup() {
  const [cards, classes] = [toName(), state.project.classes.map((each) => each.name)];
  if (cards.length) pickClass(classes, [], (label) => give(label, cards));
}

/** A card whose guess has changed since it was grouped is left for the user to look at again. */
export const toConfirm = () =>
  state.view === "label" && !state.isEnlarged
    ? groupMates().filter((card) => mayTakeGuess(card) && guessOf(card) === card.group)
    : [];

export const confirmGroup = () => give(currentCard()?.group, toConfirm());

export function takeGuesses() {
  const cards = targets();
  if (cards.some(mayTakeGuess)) {
    mark(cards.filter(mayTakeGuess), (card) => asLabel(guessOf(card)), "took the guess for");
  } else if (cards.some(isFree)) choose();
}

export function markAsNone() {
  const how = state.view === "check" ? "checked" : "none";
  mark(targets(), () => ["", how], "gave “none of these” to");
}

export const maySkip = (card) => state.view !== "check" && isFree(card) && !card.is_to_judge;
export const skip = (cards = targets()) =>
  mark(cards.filter(maySkip), () => ["", "skipped"], "skipped");

export const mayClear = (card) => Boolean(card.mark);
export const clear = () => mark(targets().filter(mayClear), () => null, "cleared");

export const mayKeep = (card) => card.is_suspect && howOf(card) !== "skipped";

export function keep() {
  const kept = (card) =>
    card.label || card.mark[0] ? [card.mark?.[0] || card.label, "confirmed"] : ["", "none"];
  mark(targets().filter(mayKeep), kept, "kept the label of");
}

/** Undoes or redoes a step, and moves it to the other stack. It moves back if saving fails. */
function retrace(from, to, verb) {
  const step = state[from].at(-1);
  if (!step) return;
  if (step.isStuck) {
    update({ [from]: without(state[from], step) });
    toast(`Passed over the step in which you ${step.text}.`);
    return;
  }
  const changes = reversed(from === "undoable" ? step.changes : reversed(step.changes));
  sparingTheCheck(changes, (confirmed) => {
    update({ [from]: without(state[from], step), [to]: [...state[to], step] });
    const hidden = (step.cards ?? []).filter(({ id }) => !state.cards.some((x) => x.id === id));
    if (["label", "groups"].includes(state.view) && hidden.length && hidden.length <= PAGE_SIZE)
      bringBack(hidden);
    apply(changes, confirmed).then(
      () => toast(`${verb}: you ${step.text}.`),
      (error) => {
        step.isStuck = error instanceof Outdated;
        if (step.isStuck) toast(`${error.message} The same key now passes over this step.`, true);
        update({ [to]: without(state[to], step), [from]: [...state[from], step] });
      },
    );
    const first = state.cards.find((card) => changes.some(([id]) => id === card.id));
    const last = state.cards.findLast((card) => changes.some(([id, to]) => id === card.id && to));
    if (last && step.cards && from === "redoable") moveOnFrom(last);
    else if (first && step.cards) update({ currentId: first.id });
    update({ isEnlarged: state.isEnlarged && Boolean(currentCard()) });
  });
}

export const undo = () => retrace("undoable", "redoable", "Undone");
export const redo = () => retrace("redoable", "undoable", "Done again");
