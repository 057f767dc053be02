// The sidebar: the classes, their counts, and how many guesses are accepted.

import { count, element, fill, find, findAll, name, plural } from "./dom.js";
import { limitText } from "./job.js";
import { state } from "./state.js";

const DECISIONS = { accept: "Accepted", review: "To review", unknown: "Unlike every class" };
const MOST_KEYS = 9;

function button(data, properties, ...children) {
  const made = element("button", properties, ...children);
  Object.assign(made.dataset, data);
  return made;
}

function giver({ name: label, key }, className) {
  const shown = element("kbd", { className: key > MOST_KEYS ? "unused" : "" }, String(key));
  return button({ gives: label }, { className, title: `Label as ${label}` }, shown, name(label));
}

function classRow(each) {
  const label = each.name;
  const browse = { className: "plain number", ariaLabel: `Browse ${label}`, title: "Browse" };
  const edit = {
    className: "plain rename",
    ariaLabel: `Edit ${label}`,
    title: "Rename, merge or delete",
  };
  const counts = button({ browses: label }, browse);
  return element("li", {}, giver(each, "plain show"), counts, button({ edits: label }, edit, "✎"));
}

function decisionRow([decision, text]) {
  const dot = element("span", { className: `dot ${decision}` });
  const parts = [dot, element("span", {}, text), element("span", { className: "number" })];
  return element("li", {}, button({ shows: decision }, { className: "plain show" }, ...parts));
}

export function drawSidebar() {
  const { project } = state;
  const labelled = project.classes.reduce((sum, each) => sum + each.labelled, 0);
  document.title = `${project.title} · mbtool label`;
  find("#title").textContent = project.title;
  drawClasses(project.classes);
  Object.assign(find("#suspect-count"), {
    textContent: project.suspects,
    hidden: !project.suspects,
  });
  find("#reading").hidden = project.read === project.total;
  find("#reading-text").textContent =
    `Reading images: ${count(project.read)} of ${count(project.total)}`;
  Object.assign(find("#reading progress"), { max: project.total, value: project.read });
  drawOutlook(project);
  find("#saved").textContent =
    `${plural(project.total, "image")}: ${count(labelled)} labelled, ${count(project.skipped)} skipped, and ${count(project.none)} marked “none of these”.`;
  for (const each of findAll("[data-place]")) each.textContent = project[each.dataset.place];
}

/** Updates the counts inside the existing buttons, so that none is replaced during a click. */
function drawClasses(classes) {
  const keyed = classes.map(({ name, key }) => [name, key]);
  fill(find("#classes"), keyed, () => classes.map(classRow));
  fill(find("#detail .givers"), keyed, () => classes.map((each) => giver(each, "")));
  fill(find("#class-names"), keyed, () => keyed.map(([value]) => element("option", { value })));
  findAll("#classes [data-browses]").forEach((node, place) => {
    const { labelled, guessed } = classes[place];
    const counts = [element("b", {}, count(labelled)), `· ${count(guessed)}`];
    fill(node, [labelled, guessed], () => counts);
  });
  find("#no-classes").hidden = classes.length > 0;
}

function drawOutlook({ has_classifier: isShown, decisions, max_error: allowed }) {
  find("#outlook").hidden = !isShown;
  fill(find("#decisions"), "once", () => Object.entries(DECISIONS).map(decisionRow));
  for (const decision of Object.keys(DECISIONS)) {
    find(`[data-shows="${decision}"] .number`).textContent = count(decisions[decision] ?? 0);
    find(`#decision-bar .${decision}`).style.flexGrow = decisions[decision] ?? 0;
  }
  const [select, value] = [find("#max-error"), String(allowed)];
  const written = limitText(allowed);
  if (![...select.options].some((each) => each.value === value)) {
    select.append(element("option", { value }, written));
  }
  if (!select.ariaBusy) select.value = value;
  find("#backing").textContent =
    `Nine times in ten, at most ${written} of the accepted guesses are wrong.`;
}
