// The commands that have both a key and a button, and when each has something to act on.

import { element, fill, find, findAll, name, plural } from "./dom.js";
import * as marking from "./marking.js";
import { findLike, mayFindLike } from "./navigation.js";
import { guessOf, isFree, mayTakeGuess, state, targets } from "./state.js";

const anyTarget = (test) => () => targets().some(test);

// Undo and redo come first, so that no other button's width can move them under the pointer.
export const COMMANDS = {
  undo: { key: "Z", text: "Undo", act: marking.undo, isPossible: () => state.undoable.length > 0 },
  redo: { key: "Y", text: "Redo", act: marking.redo, isPossible: () => state.redoable.length > 0 },
  confirm: {
    key: "Enter",
    act: marking.takeGuesses,
    isPossible: anyTarget((card) => mayTakeGuess(card) || isFree(card)),
  },
  rest: {
    key: "⇧Enter",
    text: "Whole group",
    act: marking.confirmGroup,
    isPossible: () => marking.toConfirm().length > 0,
  },
  keep: {
    key: "R",
    text: "My label is right",
    act: marking.keep,
    isPossible: anyTarget(marking.mayKeep),
  },
  choose: {
    key: "N",
    text: "Other class",
    act: () => marking.choose(),
    isPossible: anyTarget(Boolean),
  },
  group: {
    key: "G",
    text: "Name this group",
    act: marking.nameGroup,
    isPossible: () => marking.toName().length > 0,
  },
  like: { key: "L", text: "More like this", act: findLike, isPossible: mayFindLike },
  none: {
    key: "0",
    text: "None of these",
    act: marking.markAsNone,
    isPossible: anyTarget(Boolean),
  },
  skip: {
    key: "S",
    text: "Skip",
    act: () => marking.skip(),
    isPossible: anyTarget(marking.maySkip),
  },
  clear: { key: "X", text: "Clear", act: marking.clear, isPossible: anyTarget(marking.mayClear) },
};

function button([command, { key, text }]) {
  const made = element(
    "button",
    {},
    element("kbd", {}, key),
    text ?? element("span", { className: "offer" }),
  );
  made.dataset.does = command;
  made.classList.toggle("primary", command === "confirm");
  return made;
}

function offer() {
  const [first, ...others] = new Set(targets().filter(mayTakeGuess).map(guessOf));
  if (first) return others.length ? "Take each guess" : first;
  return targets().some(isFree) ? "Name its class" : "Take the guess";
}

export function drawCommands() {
  const isSeveral = state.selected.size && !state.isEnlarged;
  find("#target").textContent = isSeveral ? `${plural(targets().length, "image")} selected` : "";
  for (const bar of findAll(".commands"))
    fill(bar, "once", () => Object.entries(COMMANDS).map(button));
  for (const each of findAll(".offer")) fill(each, offer(), () => [name(offer())]);
  for (const each of findAll("[data-does]")) {
    const command = each.dataset.does;
    each.disabled = !COMMANDS[command].isPossible();
    each.hidden = each.disabled && ["keep", "group", "rest", "clear"].includes(command);
  }
}
