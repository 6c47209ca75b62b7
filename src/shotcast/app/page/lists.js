// The views that list rows or classes. Each exported function draws one.
import { askClass, bare, button, byId, el, labelName, sample, task } from "./labeller.js";
import { change, classes, desk, setKeys } from "./desk.js";
import { call, withPicture } from "./server.js";

const fine = words => el("span", { className: "fine" }, words);
const rows = count => `${count.toLocaleString("en")} row${count === 1 ? "" : "s"}`;
const give = (ids, label) => change({ kind: "label", ids, label }, `Labelled ${rows(ids.length)} as ${labelName(label)}.`);
const ask = item => askClass("Label this row", item, classes(), desk.keys, label => give([item.id], label));
const similar = item => button("Similar", () => { location.hash = "find"; find({ like: item.id }); }, { className: "quiet" });

// The keyboard keeps its place in a list that is drawn again.
function fill(id, lines, empty) {
  const controls = () => [...byId(id).querySelectorAll("button, input")], place = controls().indexOf(document.activeElement);
  byId(id).replaceChildren(...lines.length ? lines : [el("li", {}, fine(empty))]);
  if (place >= 0) (controls()[place] ?? controls().at(-1))?.focus({ preventScroll: true });
}

// Only the answer to the newest question is drawn.
const asked = {};
async function fetched(id, ...question) {
  const mine = asked[id] = call(...question);
  const answer = await mine.catch(error => { if (asked[id] === mine) fill(id, [], error.message); });
  return asked[id] === mine ? answer : undefined;
}

let count = 50;
export async function history() {
  const found = await fetched("history-rows", `history?${new URLSearchParams({ words: byId("history-words").value, count })}`);
  if (!found) return;
  byId("history-more").hidden = found.length < count;
  fill("history-rows", found.map(withPicture).map(item => el("li", {}, sample(item), item.by && fine(item.by),
    button(labelName(item.label) ?? "skipped", () => ask(item), { className: item.label ? "tag" : "", title: "Change this label" }), similar(item))), "No labels here.");
}
byId("history-words").oninput = () => { count = 50; history(); };
byId("history-more").onclick = () => { count += 200; history(); };

const existing = name => classes().find(each => bare(each.name) === bare(name))?.name;
const describe = (label, text) => change({ kind: "describe", label, text }, `Saved ${label}.`);

function rename(label, typed) {
  const other = existing(typed), merges = other !== undefined && other !== label, text = merges ? other : typed.trim();
  if (!text || text === label || (merges && !confirm(`Merge ${label} into ${text}?`))) return names();
  const keys = Object.entries(desk.keys).map(([digit, name]) => [digit, name === label && !merges ? text : name]);
  change({ kind: "rename", label, text }, merges ? `Merged ${label} into ${text}.` : `Renamed ${label} to ${text}.`);
  return setKeys(Object.fromEntries(keys));
}

export function names() {
  if (document.activeElement.matches("#class-rows input") && document.activeElement.dataset.typing) return;
  const field = (value, more, save) => el("input", { value, ...more,
    oninput({ target }) { target.dataset.typing = "yes"; }, onchange({ target }) { delete target.dataset.typing; save(target.value); } });
  fill("class-rows", classes().map(({ name, rows: size, description }) => {
    const key = Object.keys(desk.keys).find(digit => desk.keys[digit] === name);
    const merge = () => askClass(`Merge ${name} into`, null, classes().filter(each => each.name !== name), {}, other => rename(name, other));
    return el("li", {}, el("span", { className: "key" }, key && el("kbd", {}, key)),
      field(name, { className: "name", "aria-label": `Name of ${name}` }, typed => rename(name, typed)),
      field(description ?? "", { className: "wide", placeholder: "Add a description", "aria-label": `Description of ${name}` }, text => describe(name, text)),
      fine(rows(size)), button("Merge", merge, { className: "quiet", "aria-label": `Merge ${name}` }));
  }), "None yet. Add one here, or type one while you label.");
}
byId("reset-keys").onclick = () => { setKeys({}); names(); };
byId("new-class").onsubmit = event => {
  const { label, text } = event.target.elements;
  event.preventDefault();
  if (label.value.trim()) describe(existing(label.value) ?? label.value.trim(), text.value);
  event.target.reset();
  label.focus();
};

const settled = new Set(); // the app's list lags by a refit
export async function review() {
  const found = await fetched("disputed", "review", {});
  if (!found) return;
  const mark = item => JSON.stringify([item.id, item.said]);
  const line = (item, options) => el("li", {}, sample(item),
    ...options.map(([words, label]) => button(words, () => { settled.add(mark(item)); give([item.id], label); }, { className: "tag" })),
    button("Other", () => ask(item), { className: "quiet" }));
  fill("disputed", found.disputed.map(withPicture).map(item => line(item, [[`Keep ${labelName(item.label)}`, item.label], [`Change to ${labelName(item.guess)}`, item.guess]])),
    "The classifier disputes no label that you have not checked.");
  fill("disagreements", found.disagreements.filter(item => !settled.has(mark(item))).map(withPicture)
    .map(item => line(item, Object.entries(item.said).map(([by, label]) => [`${by}: ${labelName(label)}`, label]))),
  "None. With --overlap, some rows go to two people.");
}

const boxes = () => [...byId("found").querySelectorAll("input")];
const ticked = () => boxes().filter(box => box.checked);
const bulk = count => `${task.several ? "Add a tag to" : "Label"} ${rows(count)}`;
const tally = () => Object.assign(byId("label-found"), { disabled: !ticked().length, textContent: bulk(ticked().length) });

let question;
async function find(given) {
  fill("found", [], "Searching…");
  question = given;
  await search();
}

export async function search() {
  const found = question && await fetched("found", `search?${new URLSearchParams(question)}`), before = ticked().map(box => box.value);
  const box = item => el("input", { type: "checkbox", value: item.id, checked: before.includes(item.id), onchange: tally });
  if (found) fill("found", found.map(withPicture).map(item => el("li", {}, el("label", {}, box(item), sample(item)), similar(item))), "No unlabelled row matches.");
  byId("find-all").checked = false;
  tally();
}
byId("find-form").onsubmit = event => {
  event.preventDefault();
  find({ words: event.target.elements.words.value, meaning: event.submitter === byId("by-meaning") });
};
byId("find-all").onchange = ({ target }) => { boxes().forEach(box => { box.checked = target.checked; }); tally(); };
byId("label-found").onclick = () => {
  const ids = ticked().map(box => box.value);
  const add = label => change({ kind: "label", ids, label, adding: true }, `Added ${label} to ${rows(ids.length)}.`);
  askClass(bulk(ids.length), null, classes(), desk.keys, label => (task.several ? add(label) : give(ids, label)));
};
