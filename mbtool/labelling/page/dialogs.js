// The dialogs that save, sort and rename.

import { ask } from "./api.js";
import { count, element, find, findAll, name } from "./dom.js";

/** `act` takes the form's fields, and gives what to show. An error is shown in its place. */
export function onSubmit(dialogId, act) {
  const form = find(`#${dialogId} form`);
  const [output, button] = [find("output", form), find(".primary", form)];
  find(`#${dialogId}`).addEventListener("close", () => output.replaceChildren());
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    button.disabled = true;
    try {
      output.replaceChildren(...(await act(form.elements)));
      output.className = "";
    } catch (error) {
      Object.assign(output, { textContent: error.message, className: "error" });
    } finally {
      button.disabled = false;
    }
  });
}

export function setUpDialogs() {
  for (const button of findAll("[data-opens]")) {
    button.addEventListener("click", () => find(`#${button.dataset.opens}`).showModal());
  }
  for (const dialog of findAll("dialog")) {
    dialog.addEventListener("click", ({ target }) => {
      if (target === dialog && !dialog.matches(".form")) dialog.close(); // its backdrop
      if (target.matches("[data-closes]")) dialog.close();
    });
  }
  onSubmit("save-dialog", async ({ name: { value }, force }) => {
    await ask("save", { name: value, force: force.checked });
    return ["Saved. Use it as ", element("code", {}, `mbtool predict ${value} IMAGES`), "."];
  });
  onSubmit("sort-dialog", async ({ folder, link }) => {
    const counts = Object.entries(await ask("sort", { folder: folder.value, link: link.checked }));
    const row = ([each, number]) => element("li", { className: "row" }, name(each), count(number));
    return ["Sorted into these folders:", element("ul", {}, ...counts.map(row))];
  });
}
