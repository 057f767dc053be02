// Building the page. Text only ever becomes text nodes, so no name can turn into markup.

export const find = (selector, within = document) => within.querySelector(selector);
export const findAll = (selector, within = document) => [...within.querySelectorAll(selector)];

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter((child) => child !== null && child !== false));
  return made;
}

const drawnFor = new WeakMap();

/** Makes a node's children again only if the data that they show has changed. */
export function fill(node, data, make) {
  const shown = JSON.stringify(data ?? null);
  if (drawnFor.get(node) !== shown) node.replaceChildren(...make());
  drawnFor.set(node, shown);
}

/** Waits up to five seconds for thumbnails, so that cards do not appear before their pictures. */
export function thumbnailsLoaded(ids) {
  const loaded = ids.map((id) => element("img", { src: `image/${id}/small` }).decode());
  const patience = new Promise((resolve) => setTimeout(resolve, 5000));
  return Promise.race([Promise.allSettled(loaded), patience]);
}

/** Normalises a typed class name in the way that the server will. */
export const plainName = (text) =>
  text
    .normalize("NFC")
    .replace(/[\u00ad\u200b\u2060\ufeff]/g, "")
    .trim()
    .replace(/\s+/g, " ");

export const name = (text) => element("bdi", { title: text }, text);
export const count = (number) => number.toLocaleString("en");
export const plural = (number, noun, nouns = `${noun}s`) =>
  `${count(number)} ${number === 1 ? noun : nouns}`;
export const percent = (share, digits = 0) => `${(100 * share).toFixed(digits)}%`;

export function meter(share, kind = "") {
  const filled = element("span", { className: kind });
  filled.style.width = percent(share, 1);
  return element("span", { className: "meter" }, filled);
}

let toastTimer;

export function toast(text, isError = false) {
  const shown = find("#toast");
  shown.textContent = text;
  shown.classList.toggle("error", isError);
  shown.togglePopover(false); // reopening lifts it above any dialog that has opened since
  shown.togglePopover(true);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => shown.togglePopover(false), isError ? 7000 : 3500);
}
