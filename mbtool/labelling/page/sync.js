// Keeps the state in step with the server. A reply is dropped if a later change has made it stale.

import { ask, Unreachable } from "./api.js";
import { thumbnailsLoaded } from "./dom.js";
import { checkStage, currentCard, guessOf, isClass, isUndone, state, update } from "./state.js";
import { PAGE_SIZE, VIEWS } from "./views.js";

const POLL_MILLISECONDS = 1500;
const SOON_MILLISECONDS = 150; // while the server is renewing its guesses for the whole folder
const FIRST_IN_SIGHT = 24; // how many cards' thumbnails load before a list is shown
const IDLE_MILLISECONDS = 1000; // how long the user must be idle before a list may change

let clock = 0; // ticks when a change is made, and again when its request ends
const changedAt = new Map(); // the clock at each image's last change, by its id
let lastSave = Promise.resolve();
let loads = 0;
let lastKeyAt = 0;
let listedFor = null; // the project, as it was when the list was fetched
let renewal = null;
let isRenewalOwed = false;
let followUp = null;
let classesSettleAt = { clock: 0 }; // a reply that was asked for earlier has the old classes

export const noteActivity = () => (lastKeyAt = Date.now());

function touch(ids, more) {
  clock += 1;
  for (const id of ids) {
    changedAt.set(id, clock);
    state.unsaved.set(id, (state.unsaved.get(id) ?? 0) + more);
    if (!state.unsaved.get(id)) state.unsaved.delete(id);
  }
}

/** Sends a request that changes something. These go one at a time, in the order they were made. */
export function save(action, body, ids = []) {
  touch(ids, +1);
  const saving = lastSave
    .then(() => ask(action, body))
    .finally(() => {
      touch(ids, -1);
      update();
      renew();
    });
  lastSave = saving.catch(report);
  return saving;
}

/** Shows a change to the classes at once, so that no key can give a class that has gone. */
export function showClasses(classes, saving) {
  const own = (classesSettleAt = { clock: Infinity });
  const settle = () => (own.clock = clock);
  saving.then(settle, settle).then(renew);
  update({ project: { ...state.project, classes } });
}

function report(error) {
  if (error instanceof Unreachable) update({ isUnreachable: true });
}

/**
 * Chooses between a card and the server's newer copy of it. The current card keeps its guess, so
 * that what Enter would take does not change while the user is looking at it.
 */
function merged(old, fresh, askedAt) {
  if (!fresh || state.unsaved.has(old.id) || changedAt.get(old.id) > askedAt) return old;
  const isStill = isClass(guessOf(old));
  const isHeld = old.id === state.currentId && isStill && !fresh.is_to_judge && !fresh.label;
  const held = isHeld && !old.label ? { guesses: old.guesses, decision: old.decision } : {};
  return { ...fresh, group: old.group, ...held };
}

/** Fetches newer labels and guesses for the cards on show, without reordering them. */
export function renew() {
  isRenewalOwed = Boolean(renewal);
  renewal ??= renewOnce().finally(() => {
    renewal = null;
    clearTimeout(followUp);
    if (isRenewalOwed) renew();
    else if (state.project?.is_renewing && !state.isUnreachable)
      followUp = setTimeout(renew, SOON_MILLISECONDS);
  });
  return renewal;
}

async function renewOnce() {
  const askedAt = clock;
  try {
    const project = await ask("state");
    const isSame = JSON.stringify(project) === JSON.stringify(state.project);
    const ids = isSame && !state.cards.some((x) => x.isStale) ? [] : state.cards.map((x) => x.id);
    const fresh = new Map((ids.length ? await ask("cards", ids) : []).map((x) => [x.id, x]));
    const hasCheckChanged = state.project && project.check?.id !== state.project.check?.id;
    if (askedAt < classesSettleAt.clock) project.classes = state.project.classes;
    const hasEnded = project.job?.stage === "done" && !project.is_renewing;
    state.project = project;
    const cards = state.cards.map((x) => merged(x, fresh.get(x.id), askedAt));
    update({ cards: cards.filter((x) => !x.is_gone), isUnreachable: false, failure: null });
    const isOver = ["ended", "paused"].includes(checkStage()) && state.cards.length;
    if (state.view === "check" && (hasCheckChanged || isOver)) load();
    // The verdicts so far have settled the check, so the rest of its round is not needed.
    if (state.view === "label" && hasEnded && askedAt === clock && state.cards.length) load();
  } catch (error) {
    update(error instanceof Unreachable ? { isUnreachable: true } : { failure: error.message });
  }
}

async function fetchList(limit) {
  const [own, project] = [++loads, state.project];
  await lastSave;
  const askedAt = clock;
  const { cards, count } = await VIEWS[state.view].fetch(limit);
  await thumbnailsLoaded(cards.slice(0, FIRST_IN_SIGHT).map(({ id }) => id));
  if (own !== loads || clock !== askedAt) return null;
  listedFor = JSON.stringify(project);
  return { cards, total: count ?? cards.length };
}

/** Loads the view's list afresh. The grid is empty meanwhile, so no key can act on an old card. */
export async function load() {
  update({ cards: [], currentId: null, selected: new Set(), isLoading: true });
  const own = loads + 1;
  try {
    const list = await fetchList(PAGE_SIZE);
    if (own !== loads) return;
    if (!list) return await load();
    const first = list.cards.find(isUndone) ?? (state.view === "browse" ? list.cards[0] : null);
    const isEnlarged = state.isEnlarged && Boolean(first);
    update({ ...list, currentId: first?.id ?? null, isLoading: false, isEnlarged });
  } catch (error) {
    report(error);
    listedFor = null;
    if (own === loads) update({ isLoading: false, isEnlarged: false, failure: error.message });
  }
}

/** Fetches the list again. Cards that are still in it keep their order, and new ones follow. */
export async function extend(limit, mayDrop = () => true) {
  const list = await fetchList(limit).catch(report);
  if (!list || !mayDrop()) return;
  const fresh = new Map(list.cards.map((card) => [card.id, card]));
  const kept = state.cards.filter(({ id }) => fresh.has(id));
  const cards = kept.map((old) => merged(old, fresh.get(old.id), clock));
  for (const { id } of kept) fresh.delete(id);
  update({ cards: [...cards, ...fresh.values()], total: list.total });
}

/** Shows again the images of an undone or redone step, and cancels any list that is loading. */
export function bringBack(cards) {
  loads += 1;
  update({ cards: [...cards, ...state.cards], isLoading: false });
}

function isIdle() {
  const isBusy = state.isLoading || state.isEnlarged || state.selected.size || state.unsaved.size;
  return !isBusy && Date.now() - lastKeyAt > IDLE_MILLISECONDS;
}

/** Polls for changes from other tabs, newly embedded images, the folder and the labels file. */
export async function poll() {
  await renew();
  if (!state.isUnreachable && listedFor !== JSON.stringify(state.project) && isIdle()) {
    if (!state.cards.length) await extend(PAGE_SIZE, isIdle);
    else if (["browse", "suspects"].includes(state.view)) {
      await extend(Math.max(state.cards.length, PAGE_SIZE), isIdle);
    } else if (["label", "groups"].includes(state.view) && !state.cards.some(isUndone)) {
      await load();
    }
    if (!currentCard()) update({ currentId: state.cards.find(isUndone)?.id ?? null });
  }
  setTimeout(poll, POLL_MILLISECONDS);
}
