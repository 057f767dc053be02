// Choosing a class by typing. Enter gives exactly what was typed, unless another row is chosen.

import { element, find, name, percent, plainName } from "./dom.js";

const dialog = find("#picker");
const input = find("input", dialog);
const list = find("ul", dialog);

/** `guesses` holds pairs of class and chance. `onChoice` is not called if the user backs out. */
export function pickClass(classes, guesses, onChoice, typed = "") {
  const chances = new Map(guesses);
  const ranked = classes.toSorted((a, b) => (chances.get(b) ?? 0) - (chances.get(a) ?? 0));
  let options = [];
  let place = guesses.length || typed ? 0 : -1; // with no guess, a stray Enter must choose nothing

  function finish(choice) {
    dialog.close();
    onChoice(choice);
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
    const text = plainName(input.value);
    const holds = (each) => each.toLowerCase().includes(text.toLowerCase());
    const inAnyCase = ranked.filter((each) => each.toLowerCase() === text.toLowerCase());
    const first = classes.includes(text) ? [text, ...inAnyCase] : [...inAnyCase, text];
    options = [...new Set([...first, ...ranked.filter(holds)])].filter(Boolean);
    place = Math.max(-1, Math.min(place, options.length - 1));
    list.replaceChildren(...options.map(row));
    list.children[place]?.scrollIntoView({ block: "nearest" });
  }

  input.oninput = () => {
    place = input.value.trim() || guesses.length ? 0 : -1;
    draw();
  };
  input.onkeydown = (event) => {
    if (event.isComposing || !["Enter", "ArrowDown", "ArrowUp", "Tab"].includes(event.key)) return;
    event.preventDefault();
    event.stopPropagation();
    if (event.key !== "Enter") place += event.key === "ArrowUp" ? -1 : 1;
    else if (options[place] && !event.repeat) return finish(options[place]);
    draw();
  };
  input.value = typed;
  draw();
  dialog.showModal();
  placeBeside(find("#detail[open] .caption") ?? find("#grid .current") ?? find("#grid"));
}

/** Places the picker on whichever side of `node` has room, so that the image stays in sight. */
function placeBeside(node) {
  const [near, { offsetWidth: width }, gap] = [node.getBoundingClientRect(), dialog, 8];
  const sides = [near.right + gap, near.left - gap - width];
  const left = sides.find((each) => each >= 0 && each + width <= innerWidth);
  const top = left === undefined ? near.bottom + gap : near.top;
  dialog.style.left = `${left ?? (innerWidth - width) / 2}px`;
  dialog.style.top = `${Math.max(gap, Math.min(top, innerHeight - 320))}px`;
}
