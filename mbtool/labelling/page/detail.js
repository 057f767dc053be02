// The current image, enlarged, beside its probabilities, its heat map and its nearest examples.

import { ask } from "./api.js";
import { element, fill, find, meter, name, percent } from "./dom.js";
import { caption } from "./grid.js";
import { currentCard, state, update } from "./state.js";

const DECISIONS = {
  accept: "The guess is sure enough to be accepted.",
  review: "The guess is not sure enough to be accepted.",
  unknown: "The image is unlike every class.",
};

export const detailDialog = find("#detail");
const heatBox = find(".heat input", detailDialog);
let askedFor = null;

export function drawDetail() {
  if (detailDialog.open && !state.isEnlarged) detailDialog.close();
  if (!state.isEnlarged) return;
  if (!detailDialog.open) {
    heatBox.checked = state.project.has_one_class;
    detailDialog.showModal();
    document.activeElement.blur(); // otherwise Enter would press the Close button
  }
  const card = currentCard();
  const details = state.details?.id === card?.id ? state.details : null;
  const part = (selector, data, make) =>
    fill(find(selector, detailDialog), data, () => (card ? make() : []));
  const isHeated = Boolean(details?.has_heat && heatBox.checked);
  part(".large", [card?.id, isHeated], () => [
    ...pictures(card),
    ...(isHeated ? [heatMap(card)] : []),
  ]);
  part("h2", card?.id, () => [name(card.name)]);
  part(".path", details?.path, () => [details?.path ?? ""]);
  part(".caption", [card, state.unsaved.has(card?.id)], () => caption(card));
  part(".status", card, () => [status(card)]);
  const guesses = state.project.has_one_class ? [] : card?.guesses;
  part(".probabilities", guesses, () => guesses.map(probability));
  find(".heat", detailDialog).hidden = !details?.has_heat;
  part(".nearest", details, () => (details?.nearest ?? []).map(example));
  if (card) fetchDetails(card.id);
}

async function fetchDetails(id) {
  const wanted = `${id} ${state.project.revision}`;
  if (askedFor === wanted) return;
  askedFor = wanted;
  const details = await ask("detail", id).catch(() => null);
  if (askedFor === wanted) update({ details });
}

/** Makes new elements, since a reused one would show the last image until this one loaded. */
const pictures = ({ id, name: alt }) => [
  element("img", { src: `image/${id}/small`, alt: "" }),
  element("img", { src: `image/${id}/large`, alt }),
];

const heatMap = ({ id }) =>
  element("img", {
    src: `heat/${id}?revision=${state.project.revision}`,
    alt: "The image, with its unusual parts in yellow and red",
  });

heatBox.addEventListener("change", () => {
  heatBox.blur(); // so that the keys act on the image again
  update();
});

function status(card) {
  if (card.is_to_judge) return "Its guess is hidden until the check is done.";
  if (!card.guesses.length) return card.label ? "" : (DECISIONS[card.decision] ?? "");
  if (card.label) return card.decision ? "The guess was:" : "Your other labels alone would say:";
  return DECISIONS[card.decision] ?? "";
}

function probability([label, chance]) {
  const number = element("span", { className: "number" }, percent(chance));
  return element("li", {}, name(label), meter(chance), number);
}

function example(card) {
  const image = element("img", { src: `image/${card.id}/small`, alt: card.name });
  return element("figure", {}, image, element("figcaption", {}, name(card.label)));
}
