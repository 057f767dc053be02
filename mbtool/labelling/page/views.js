// The four views. Each says what it is for, and fetches its images.

import { ask } from "./api.js";
import { plural } from "./dom.js";
import { checkStage, state } from "./state.js";

export const PAGE_SIZE = 60;

const listed = async (action) => ({ cards: await ask(action) });

export const VIEWS = {
  label: {
    title: "Worth labelling next",
    hint: () =>
      state.project.has_classifier
        ? "Press Enter if the guess is right. If not, click the right class or press its number."
        : "These are a spread over the folder. Name their classes: guesses begin once there are two.",
    empty: "Every image has a label, or was skipped.",
    fetch: () => listed("next"),
  },
  browse: {
    title: "All images",
    hint: () =>
      `${plural(state.total, "image")}. Click one to enlarge it, or tick several and label them at once.`,
    empty: "No image passes these filters.",
    fetch: (limit) => ask("grid", { ...state.filters, label: state.filters.label || null, limit }),
  },
  suspects: {
    title: "Suspect labels",
    hint: () =>
      "Your other labels speak against these. Take the class that one looks like, or keep your label.",
    empty: "No label looks wrong.",
    fetch: () => listed("suspects"),
  },
  check: {
    title: "Check the answers",
    hint: () =>
      checkStage() === "open"
        ? "Give each image its true class. The guesses are hidden, so that they cannot sway you."
        : "Judge a random sample, to learn how often the guesses are wrong.",
    empty: "",
    fetch: () => listed("sample"),
  },
};
