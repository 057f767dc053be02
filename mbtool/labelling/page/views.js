// The four views. Each says what it is for, and loads its images.

import { ask } from "./api.js";
import { find, plural } from "./dom.js";

export const PAGE_SIZE = 60;
export const browsing = { limit: PAGE_SIZE, count: 0 };

function selection() {
  const fields = find("#filters").elements;
  return {
    label: fields.label.value || null,
    show: fields.show.value,
    order: fields.order.value,
    most_confidence: fields.most_confidence.valueAsNumber,
    least_unknown: fields.least_unknown.valueAsNumber,
    limit: browsing.limit,
  };
}

export const VIEWS = {
  label: {
    title: "Worth labelling next",
    hint: (state) =>
      state.has_classifier
        ? "Take each guess with Enter, or give a class by its number. Every label renews all the guesses."
        : "These are a spread over the folder. Name their classes: guesses begin once there are two.",
    empty: "Every image has a label, or was skipped.",
    load: () => ask("next"),
  },
  browse: {
    title: "All images",
    hint: () =>
      `${plural(browsing.count, "image")}. Click one to enlarge it, or select several and label them at once.`,
    empty: "No image passes these filters.",
    async load() {
      const { count, cards } = await ask("grid", selection());
      browsing.count = count;
      return cards;
    },
  },
  suspects: {
    title: "Suspect labels",
    hint: () =>
      "The other labels speak against these. Press Enter to take the class that one looks like.",
    empty: "No label looks wrong.",
    load: () => ask("suspects"),
  },
  check: {
    title: "Check the answers",
    hint: (state) =>
      state.check?.stage === "open"
        ? "Give each image its true class by its number, N for another class, or 0 for none."
        : "A random sample measures the classifier, and earns it the right to accept answers.",
    empty: "",
    load: () => ask("sample"),
  },
};
