// The dialogs that ask, download, save and sort.

import { ask, download } from "./api.js";
import { count, element, find, findAll, name, toast } from "./dom.js";

/** Cancel has the focus, so that a stray Enter agrees to nothing. */
export function agreesTo(question) {
  const dialog = find("#question-dialog");
  find("p", dialog).textContent = question;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}

/** `act` takes the form's fields and returns what to show. If it fails, its error is shown. */
function onSubmit(dialogId, act) {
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

export function sortedInto({ folder, counts, warnings }) {
  const row = ([each, number]) => element("li", { className: "row" }, name(each), count(number));
  const list = element("ul", {}, ...Object.entries(counts).map(row));
  const notes = warnings.map((each) => element("p", {}, each));
  return ["Sorted into ", element("code", {}, folder), ":", list, ...notes];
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
  for (const button of findAll("[data-downloads]")) {
    const fail = (error) => toast(`There is nothing to download. ${error.message}`, true);
    button.addEventListener("click", () => download(button.dataset.downloads).catch(fail));
  }
  onSubmit("save-dialog", async ({ name: { value }, force }) => {
    const folder = await ask("save", { name: value, force: force.checked });
    const command = element("code", {}, `mbtool predict ${value} IMAGES`);
    return ["Saved in ", element("code", {}, folder), ". Use it as ", command, "."];
  });
  onSubmit("sort-dialog", async ({ folder, link }) =>
    sortedInto(await ask("sort", { folder: folder.value, link: link.checked })),
  );
}
