// The page's state, and what each key and button does to it.

import { ask, inTurn, Unreachable } from "./api.js";
import { drawCheck } from "./check.js";
import { detailDialog, showDetail } from "./detail.js";
import { onSubmit, setUpDialogs } from "./dialogs.js";
import { element, find, findAll, percent, plural, toast } from "./dom.js";
import { Grid, guessOf } from "./grid.js";
import { pickClass } from "./picker.js";
import { drawSidebar, keyed, renameKey } from "./sidebar.js";
import { browsing, PAGE_SIZE, VIEWS } from "./views.js";

const POLL_MILLISECONDS = 1500;

const filters = find("#filters");
const grid = new Grid({ onEnlarge: enlarge, onMove: drawFooter });
const undoStack = []; // of this tab alone
let view = "label";
let state = null;

// Showing

function drawState() {
  drawSidebar(state, {
    onClass: (label) => browse({ label, show: "all" }),
    onDecision: (show) => browse({ label: "", show }),
    onRename: askForName,
  });
  drawCheck(state);
  const chosen = filters.elements.label.value;
  const options = keyed
    .filter(Boolean)
    .map((value) => element("option", { value, selected: value === chosen }, value));
  filters.elements.label.replaceChildren(
    element("option", { value: "" }, "All classes"),
    ...options,
  );
  find("#view-hint").textContent = VIEWS[view].hint(state);
  showBanner(state.failure);
}

function showBanner(text) {
  Object.assign(find("#banner"), { textContent: text ?? "", hidden: !text });
}

function drawFooter() {
  const { targets } = grid;
  const guesses = new Set(targets.map(guessOf));
  const [only] = guesses;
  find("#target").textContent = grid.selected.size
    ? `${plural(targets.length, "image")} selected`
    : "";
  find("#offer").textContent = guesses.size > 1 ? "Take each guess" : (only ?? "Name its class");
  for (const button of findAll("footer [data-does]")) {
    const action = button.dataset.does;
    const isBarred = !targets.length || (action === "skip" && view === "check");
    button.disabled = action === "undo" ? !undoStack.length : isBarred;
  }
}

async function load(cursor = null) {
  const cards = await VIEWS[view].load();
  grid.show(cards, cursor ?? Math.max(cards.findIndex(isUndone), 0));
  Object.assign(find("#empty"), { textContent: VIEWS[view].empty, hidden: cards.length > 0 });
  find("#more").hidden = view !== "browse" || cards.length >= browsing.count;
  find("#view-hint").textContent = VIEWS[view].hint(state);
}

async function renew() {
  const ids = grid.cards.map(({ id }) => id);
  const [newState, cards] = await Promise.all([ask("state"), ask("cards", ids)]);
  state = newState;
  drawState();
  grid.renew(cards);
}

async function open(wanted) {
  view = wanted;
  browsing.limit = PAGE_SIZE;
  find("main").dataset.view = view;
  find("#view-title").textContent = VIEWS[view].title;
  for (const each of findAll("nav button")) each.ariaCurrent = String(each.dataset.view === view);
  for (const each of findAll("[data-for]")) each.hidden = each.dataset.for !== view;
  grid.show([]);
  await renew();
  await load();
  find("#grid").focus({ preventScroll: true });
}

function browse({ label, show }) {
  filters.elements.label.value = label;
  filters.elements.show.value = show;
  inTurn(() => open("browse"));
}

function enlarge() {
  if (grid.current) showDetail(grid.current.id).catch((error) => toast(error.message, true));
}

/** Other tabs, the embedding and an editor of the labels file all change things too. */
async function poll() {
  try {
    const now = await ask("state");
    if (JSON.stringify(now) !== JSON.stringify(state)) await inTurn(renew);
    showBanner(now.failure);
  } catch (error) {
    showBanner(
      error instanceof Unreachable ? `${error.message} No saved label is lost.` : error.message,
    );
  }
  setTimeout(poll, POLL_MILLISECONDS);
}

// Labelling

const isUndone = (card) =>
  view === "check" ? card.mark?.[1] !== "checked" : !card.mark && !card.label;

/** `markOf` gives a card's label and how it came by it. The page changes once they are on disk. */
async function mark(markOf, cards = grid.targets) {
  if (!cards.length) return;
  const changes = cards.map((card) => [card.id, markOf(card), card.mark]);
  const last = grid.cards.findIndex(({ id }) => id === cards.at(-1).id);
  try {
    undoStack.push(await ask("change", changes));
  } finally {
    await renew();
  }
  grid.select([]);
  await moveOn(last);
  if (detailDialog.open) enlarge();
}

async function moveOn(from) {
  const later = grid.cards.findIndex((card, place) => place > from && isUndone(card));
  const next = later >= 0 ? later : grid.cards.findIndex(isUndone);
  if (view === "browse" || view === "suspects") grid.moveTo(from + 1);
  else if (next >= 0) grid.moveTo(next);
  else if (view === "label") await load();
  else {
    detailDialog.close();
    find("main").scrollTo(0, 0);
  }
}

const asLabel = (label) => [label, view === "check" ? "checked" : "labelled"];

/** The picker opens at once, so that the letters that follow are not taken for commands. */
function choose() {
  if (!grid.current) return;
  const choice = pickClass(
    keyed.filter(Boolean),
    grid.selected.size > 1 ? [] : grid.targets[0].guesses,
  );
  inTurn(async () => {
    const label = await choice;
    if (label) await mark(() => asLabel(label));
  });
}

async function undo() {
  const changes = undoStack.at(-1);
  if (!changes) return;
  if (state.check?.stage === "open" && changes.some(([, , was]) => was?.[1] !== "checked")) {
    throw new Error("Finish the check, or give it up, before you undo earlier labels.");
  }
  undoStack.pop();
  try {
    await ask("change", changes);
  } finally {
    await renew();
  }
  const ids = changes.map(([id]) => id);
  if (
    view === "label" &&
    !grid.cards.some(({ id }) => ids.includes(id)) &&
    ids.length <= PAGE_SIZE
  ) {
    grid.show([...(await ask("cards", ids)), ...grid.cards]);
  }
  const place = grid.cards.findIndex(({ id }) => ids.includes(id));
  if (place >= 0) grid.moveTo(place);
  toast(`Undone for ${plural(ids.length, "image")}.`);
}

function askForName(old) {
  const input = find("#rename-dialog input");
  Object.assign(input, { value: old }).dataset.old = old;
  find("#rename-dialog").showModal();
  input.select();
}

/** A stray Enter must not replace a verdict, nor the labels that a selection has swept up. */
async function takeGuesses() {
  const mayReplace = view === "suspects" || (view !== "check" && grid.targets.length === 1);
  const cards = grid.targets.filter((card) => guessOf(card) && (mayReplace || isUndone(card)));
  await mark((card) => asLabel(guessOf(card)), cards);
}

const ACTIONS = {
  confirm: () => (grid.targets.every(guessOf) ? inTurn(takeGuesses) : choose()),
  choose,
  none: () => inTurn(() => mark(() => ["", view === "check" ? "checked" : "none"])),
  skip: () => view !== "check" && inTurn(() => mark(() => ["", "skipped"])),
  undo: () => inTurn(undo),
};

// Keys and buttons

function move(steps, { shiftKey }) {
  inTurn(() => {
    grid.moveTo(grid.cursor + steps, shiftKey);
    if (detailDialog.open) enlarge();
  });
}

const KEYS = {
  enter: ACTIONS.confirm,
  n: choose,
  0: ACTIONS.none,
  s: ACTIONS.skip,
  z: ACTIONS.undo,
  e: () => (detailDialog.open ? detailDialog.close() : inTurn(enlarge)),
  a: () =>
    inTurn(() =>
      grid.select(
        view === "check" ? [] : grid.cards.filter((card) => view !== "label" || isUndone(card)),
      ),
    ),
  " ": () => inTurn(() => grid.toggle(grid.current?.id)),
  escape: () => (detailDialog.open ? detailDialog.close() : inTurn(() => grid.select([]))),
  "?": () => find("#keys-dialog").showModal(),
  arrowleft: (event) => move(-1, event),
  arrowright: (event) => move(1, event),
  arrowup: (event) => move(-grid.columns, event),
  arrowdown: (event) => move(grid.columns, event),
};
for (const place of Array(9).keys()) {
  KEYS[place + 1] = () => inTurn(() => keyed[place] && mark(() => asLabel(keyed[place])));
}

document.addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  const isTyping = event.target.matches("input, select") || find("dialog[open]:not(#detail)");
  const isPressing = event.target.matches("button, summary") && ["enter", " "].includes(key);
  const isBrowsers = event.altKey || ((event.ctrlKey || event.metaKey) && key !== "z");
  if (isTyping || isPressing || isBrowsers || !Object.hasOwn(KEYS, key)) return;
  event.preventDefault();
  if (!event.repeat || key.startsWith("arrow")) KEYS[key](event);
});

// After the mouse has pressed a button, Enter is for the images again.
document.addEventListener("click", (event) => {
  if (event.detail && event.target.closest("button") && !find("dialog[open]")) {
    find("#grid").focus({ preventScroll: true });
  }
});

function onEvent(selector, type, task) {
  find(selector).addEventListener(type, (event) => {
    event.preventDefault();
    inTurn(() => task(event));
  });
}

async function askThenOpen(action, body) {
  try {
    await ask(action, body);
  } finally {
    await open(view);
  }
}

for (const button of findAll("nav button"))
  button.onclick = () => inTurn(() => open(button.dataset.view));
for (const button of findAll("[data-does]")) button.onclick = ACTIONS[button.dataset.does];
onEvent("#other-images", "click", async () => {
  const undone = grid.cards.filter(isUndone);
  await (undone.length ? mark(() => ["", "skipped"], undone) : load());
});
onEvent("#more", "click", () => {
  browsing.limit += PAGE_SIZE;
  return load(grid.cards.length);
});
onEvent("#filters", "change", () => open("browse"));
filters.addEventListener("input", () => {
  const fields = filters.elements;
  fields.confidence_shown.value = percent(fields.most_confidence.valueAsNumber);
  fields.unknown_shown.value = fields.least_unknown.valueAsNumber.toFixed(2);
});
find("#max-error").onchange = ({ target: { value } }) =>
  inTurn(() => askThenOpen("max-error", Number(value)));
onEvent("#check-start", "submit", ({ target }) =>
  askThenOpen("start-check", target.elements.size.valueAsNumber),
);
onEvent("#give-up", "click", () => askThenOpen("end-check"));
onEvent("#teach", "click", () => askThenOpen("end-check"));
onSubmit("rename-dialog", async ({ new: input }) => {
  undoStack.push(await ask("rename", { old: input.dataset.old, new: input.value }));
  renameKey(input.dataset.old, input.value.trim());
  find("#rename-dialog").close();
  await inTurn(renew);
  return [];
});
setUpDialogs();

await inTurn(async () => {
  state = await ask("state");
  await open(state.check?.stage === "open" ? "check" : "label");
});
poll();
