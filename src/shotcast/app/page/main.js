// Joins the views to the desk.
import { byId, labelName, labeller, shortcut, task } from "./labeller.js";
import { change, classes, desk, redo, undo } from "./desk.js";
import { history, names, review, search } from "./lists.js";
import { showProject } from "./project.js";
import { outbox } from "./server.js";
import { showStatus } from "./status.js";

const answer = (made, words) => change({ ...made, ids: [desk.queue[0].id] }, words, { ...desk.queue[0], given: made.label });
const labelling = labeller(byId("view-label"), {
  label: label => answer({ kind: "label", label }, `The last one: ${labelName(label)}`),
  skip: () => answer({ kind: "skip" }, "The last one was skipped."),
  undo: () => { const step = undo(); if (!step.item) notice(`Undone: ${step.words}`); },
  redo,
});

const VIEWS = { label() {}, history, names, review, find: search, project() {} };
const current = () => (Object.hasOwn(VIEWS, location.hash.slice(1)) ? location.hash.slice(1) : "label");

function open() {
  for (const name of Object.keys(VIEWS)) byId(`view-${name}`).hidden = name !== current();
  for (const link of document.querySelectorAll("nav a")) link.setAttribute("aria-current", link.hash === `#${current()}`);
  byId("notice").hidden = true;
  if (current() === "label") labelling.focus();
  VIEWS[current()]();
}

function notice(words) {
  byId("notice").hidden = false;
  byId("notice").firstChild.textContent = words;
}

function show() {
  const { state, queue, done, undone } = desk, late = outbox.some(each => each.late || Date.now() - each.time > 2000);
  const waiting = !desk.dealt || !state || state.embedding;
  labelling.show({
    item: state && queue[0], undone: queue[0]?.given, classes: classes(), keys: desk.keys, canUndo: done.length, canRedo: undone.length, last: done.at(-1)?.words ?? "",
    empty: waiting ? "Getting the next rows…" : "No row is left for you. Add a batch under Project.",
    cost: state?.panel?.kind === "testing" ? "In a test, a skip counts as an error." : undefined,
  });
  const saved = late ? `${outbox.length} unsaved` : outbox.length ? "Saving…" : "All saved";
  if (byId("saved").textContent !== saved) Object.assign(byId("saved"), { textContent: saved, className: late ? "unsaved" : "" });
  const problems = [...new Set([...Object.values(desk.problems), ...state?.problems ?? []])];
  if (late && desk.problems.sync) problems.push("Unsaved labels stay in this browser, and are sent again.");
  if (byId("problems").textContent !== problems.join(" ")) byId("problems").textContent = problems.join(" ");
  byId("notice-undo").hidden = !done.length;
  byId("notice-redo").hidden = !undone.length;
  if (!state) return;
  document.title = `${state.name} · shotcast`;
  byId("name").textContent = state.name;
  for (const node of task.several ? document.querySelectorAll("[data-tags]") : []) {
    if (node.matches("input")) node.placeholder = node.ariaLabel = node.dataset.tags;
    else node.textContent = node.dataset.tags;
    delete node.dataset.tags;
  }
  showStatus(state);
  showProject(state);
}

// A view that was opened before the first answer, or the first fit, had nothing to show.
let known = "";
desk.addEventListener("change", () => {
  show();
  if (known !== (known = `${Boolean(desk.state)} ${Boolean(desk.state?.panel)}`)) VIEWS[current()]();
});
desk.addEventListener("saved", () => VIEWS[current()]());
desk.addEventListener("notice", event => notice(event.detail));
byId("notice-undo").onclick = () => notice(`Undone: ${undo().words}`);
byId("notice-redo").onclick = () => notice(redo().words);
byId("notice-close").onclick = () => { byId("notice").hidden = true; };
document.addEventListener("keydown", event => {
  if (current() === "label" || event.repeat || event.isComposing || document.querySelector("dialog")) return;
  const typing = event.target.matches("input:not([type=checkbox])") && event.target.value;
  if (event.key === "Escape" && !typing) location.hash = "label";
  if (shortcut(event) !== "z" || typing || !(event.shiftKey ? desk.undone : desk.done).length) return;
  event.preventDefault();
  byId(event.shiftKey ? "notice-redo" : "notice-undo").click();
});
addEventListener("hashchange", open);
open();
show();
