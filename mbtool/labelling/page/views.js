// The views. Each says what it is for, and fetches its images.

import { ask } from "./api.js";
import { plural } from "./dom.js";
import { progressLine } from "./job.js";
import { checkStage, state } from "./state.js";

export const PAGE_SIZE = 60;

const listed = async (action) => ({ cards: await ask(action) });

export const VIEWS = {
  label: {
    title: "Label",
    hint: progressLine,
    empty: "",
    fetch: () => listed("next"),
  },
  browse: {
    title: "All images",
    hint: () =>
      `${plural(state.total, "image")}. Click one to enlarge it, or tick several and label them at once.`,
    empty: "No image passes these filters.",
    fetch: (limit) => ask("grid", { ...state.filters, label: state.filters.label || null, limit }),
  },
  like: {
    title: "More like this",
    hint: () =>
      state.words
        ? `The unlabelled images that are most like “${state.words}”.`
        : "The first is the image that you chose. The unlabelled images nearest to it follow.",
    empty: "The images have not been read yet.",
    fetch: async () => ({
      cards: await (state.words ? ask("search", state.words) : ask("like", state.likeId)),
    }),
  },
  groups: {
    title: "Unknown images, in groups",
    hint: () => "Press G to give a group one class, or only the images that you have ticked.",
    empty: "No unlabelled image is unlike every class.",
    fetch: () => listed("groups"),
  },
  suspects: {
    title: "Suspect labels",
    hint: () =>
      "Your other labels speak against these. Take the class that one looks like, or keep your label.",
    empty: "No label looks wrong.",
    fetch: () => listed("suspects"),
  },
  check: {
    title: "Check the classifier, for later images",
    hint: () =>
      checkStage() === "open"
        ? "Give each image its true class. The guesses are hidden, so that they cannot sway you."
        : "This folder needs no such check. It lets a saved classifier accept answers for new images.",
    empty: "",
    fetch: () => listed("sample"),
  },
};
