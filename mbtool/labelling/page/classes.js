// Renaming, merging and deleting a class.

import { agreesTo } from "./dialogs.js";
import { find, plainName, plural, toast } from "./dom.js";
import { remember, sparingTheCheck } from "./marking.js";
import { isClass, state } from "./state.js";
import { save, showClasses } from "./sync.js";

const dialog = find("#rename-dialog");
const input = find("input", dialog);
let old;

export function editClass(label) {
  old = input.value = label;
  dialog.showModal();
  input.select();
}

function rename(from, to, text) {
  sparingTheCheck([], async (confirmed) => {
    try {
      const saving = save("rename", { old: from, new: to, confirmed });
      const { classes } = state.project;
      const renamed = classes.map((each) => (each.name === from ? { ...each, name: to } : each));
      showClasses(to && !isClass(to) ? renamed : classes.filter((x) => x.name !== from), saving);
      const undoing = await saving;
      const changes = undoing.map(([id, was, mark]) => [id, mark, was]);
      const step = remember({ changes, text: `${text}, for ${plural(changes.length, "image")}` });
      toast(`You ${step.text}. Press Z to undo.`);
    } catch (error) {
      toast(error.message, true);
    }
  });
}

find("form", dialog).addEventListener("submit", (event) => {
  event.preventDefault();
  dialog.close();
  const to = plainName(input.value);
  const isMerge = isClass(to);
  if (to === old) return;
  rename(old, to, isMerge ? `merged “${old}” into “${to}”` : `renamed “${old}” to “${to}”`);
});

find("#delete-class").addEventListener("click", async () => {
  const label = old;
  dialog.close();
  if (await agreesTo(`This clears every label “${label}”. The images themselves stay.`)) {
    rename(label, null, `deleted the class “${label}”`);
  }
});
