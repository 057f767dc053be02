// Choosing a class by typing, with the likeliest offered first.

import { element, find, name, percent } from "./dom.js";

const dialog = find("#picker");
const input = find("input", dialog);
const list = find("ul", dialog);

/** Gives the class, or null if the user backs out. `guesses` holds pairs of class and chance. */
export function pickClass(classes, guesses) {
  const chances = new Map(guesses);
  const ranked = classes.toSorted((a, b) => (chances.get(b) ?? 0) - (chances.get(a) ?? 0));
  const { promise, resolve } = Promise.withResolvers();
  let options = [];
  let place = 0;

  function finish(choice) {
    resolve(choice);
    dialog.close();
  }

  function row(option, number) {
    const chance = chances.has(option) ? percent(chances.get(option)) : "";
    const note = element(
      "span",
      { className: "quiet" },
      classes.includes(option) ? chance : "new class",
    );
    const properties = { role: "option", ariaSelected: String(number === place) };
    return element("li", { ...properties, onclick: () => finish(option) }, name(option), note);
  }

  function draw() {
    const typed = input.value.trim();
    const holds = (each) => each.toLowerCase().includes(typed.toLowerCase());
    const exact = ranked.filter((each) => each.toLowerCase() === typed.toLowerCase());
    const fresh = typed && !classes.includes(typed) ? [typed] : [];
    options = [...new Set([...exact, ...ranked.filter(holds), ...fresh])];
    place = Math.max(0, Math.min(place, options.length - 1));
    list.replaceChildren(...options.map(row));
    list.children[place]?.scrollIntoView({ block: "nearest" });
  }

  input.oninput = () => {
    place = 0;
    draw();
  };
  input.onkeydown = (event) => {
    if (event.isComposing || !["Enter", "ArrowDown", "ArrowUp"].includes(event.key)) return;
    event.preventDefault();
    event.stopPropagation();
    if (event.key !== "Enter") place += event.key === "ArrowDown" ? 1 : -1;
    else if (options.length) finish(options[place]);
    draw();
  };
  dialog.onclose = () => dialog.open || resolve(null);
  input.value = "";
  draw();
  dialog.showModal();
  return promise;
}
