// One image, enlarged, beside its probabilities and its nearest labelled examples.

import { ask } from "./api.js";
import { element, find, meter, name, percent } from "./dom.js";

const DECISIONS = { accept: "Accepted", review: "To review", unknown: "Unlike every class" };

export const detailDialog = find("#detail");
let wanted;

export async function showDetail(id) {
  wanted = id;
  find(".large", detailDialog).src = `image/${id}/large`;
  if (!detailDialog.open) {
    detailDialog.showModal();
    document.activeElement.blur(); // or Enter would press its Close button
  }
  const card = await ask("detail", id);
  if (wanted !== id) return;
  find(".large", detailDialog).alt = card.name;
  find("h2", detailDialog).replaceChildren(name(card.name));
  find(".path", detailDialog).textContent = card.path;
  find(".status", detailDialog).replaceChildren(...status(card));
  find(".probabilities", detailDialog).replaceChildren(...card.guesses.map(probability));
  find(".nearest", detailDialog).replaceChildren(...card.nearest.map(example));
}

function status(card) {
  if (card.label) {
    const isLeftOut = card.guesses.length && !card.decision;
    return ["Labelled ", name(card.label), isLeftOut ? ". The other labels alone would say:" : "."];
  }
  if (card.is_to_judge) return ["Its guess is hidden until the check is done."];
  if (!card.decision) return ["There is no guess yet."];
  return [`${DECISIONS[card.decision]}. Its unknown score is ${card.unknown.toFixed(2)}.`];
}

function probability([label, chance]) {
  return element(
    "li",
    {},
    name(label),
    meter(chance),
    element("span", { className: "number" }, percent(chance)),
  );
}

function example(card) {
  const image = element("img", { src: `image/${card.id}/small`, alt: card.name });
  return element("figure", {}, image, element("figcaption", {}, name(card.label)));
}
