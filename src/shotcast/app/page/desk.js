// What this tab knows: the project's state, the rows in hand, and its own changes for undo and redo.
import { task, withKeys } from "./labeller.js";
import { call, keepDoing, outbox, post, remembered, sync, tab, withPicture } from "./server.js";

const AHEAD = 8;
const own = remembered("own", "sessionStorage"), keyMemory = remembered("keys"), nameMemory = remembered("by");

// It sends "change" for anything new, "saved" when the last change has arrived, and "notice" with words to show.
export const desk = Object.assign(new EventTarget(), {
  state: null, queue: [], dealt: false, problems: {}, done: [], undone: [], ...own.read(),
  keys: keyMemory.read() ?? {}, by: nameMemory.read() ?? "",
});
const tell = (type, detail) => desk.dispatchEvent(new CustomEvent(type, { detail }));

export function setName(name) { nameMemory.write(desk.by = name.trim()); }
export function setKeys(keys) { keyMemory.write(desk.keys = withKeys(keys, classes())); tell("change"); }

// With the changes that are still on their way.
export function classes() {
  const found = new Map(desk.state?.classes.map(each => [each.name, { ...each }]));
  const takenBack = new Set(desk.undone.map(step => step.key));
  for (const { key, kind, label, ids, text } of outbox) {
    if (takenBack.has(key) || !["label", "describe", "rename"].includes(kind)) continue;
    for (const name of [label].flat()) {
      const known = found.get(name) ?? { name, rows: 0, description: null };
      if (kind === "rename") found.delete(name);
      if (kind === "rename") found.set(text, found.get(text) ?? { ...known, name: text });
      else found.set(name, kind === "label" ? { ...known, rows: known.rows + ids.length } : { ...known, description: text });
    }
  }
  return [...found.values()];
}

let touched = new Set(); // rows of which an answer from the app may be out of date

function send(change, ids) {
  const seen = Array.isArray(change.label) ? classes().map(each => each.name) : null;
  const made = post({ ...change, ids, seen, by: desk.by, since: desk.state?.event ?? 0 });
  ids.forEach(id => touched.add(id));
  if (change.kind !== "undo") desk.queue = desk.queue.filter(item => !ids.includes(item.id));
  setTimeout(() => { // the next row is drawn first
    own.write({ done: desk.done.slice(-200), undone: desk.undone });
    wakeSync();
    wakeRows();
  });
  return made.key;
}

// `words` say what was done. `item` is the row from the queue that it answers, which an undo puts back.
export function change(made, words, item) {
  const ids = made.ids ?? [];
  desk.done.push({ key: send(made, ids), ids, words, item });
  desk.undone = [];
  tell("change");
  if (!item) tell("notice", words);
}

export function undo() {
  const step = desk.done.pop();
  desk.undone.push(step);
  send({ kind: "undo", text: step.key }, step.ids);
  if (step.item) desk.queue = [step.item, ...desk.queue.filter(item => item.id !== step.item.id)];
  tell("change");
  return step;
}

export function redo() {
  const step = desk.undone.pop();
  desk.done.push(step);
  send({ kind: "redo", text: step.key }, step.ids);
  tell("change");
  return step;
}

async function noting(name, job) {
  try {
    await job();
    delete desk.problems[name];
  } catch (error) {
    desk.problems[name] = error.message;
    if (error.lost) tell("notice", `A change was not saved. ${error.message}`);
  }
  tell("change");
}

export const wakeSync = keepDoing(() => noting("sync", async () => {
  const waiting = outbox.length;
  desk.state = await sync();
  task.several = desk.state.several;
  setKeys(keyMemory.read() ?? desk.keys);
  if (desk.state.notes.length) tell("notice", desk.state.notes.join(" "));
  if (outbox.length) wakeSync();
  else if (waiting) { tell("saved"); wakeRows(); }
}));

// Apart from the above, so that a wait for rows holds up no label.
export const wakeRows = keepDoing(() => noting("rows", async () => {
  const names = new Set(classes().map(each => each.name));
  desk.queue = desk.queue.filter(item => !desk.state || (item.tags ?? []).every(tag => names.has(tag))); // or it would bring an old name back
  touched = new Set(outbox.flatMap(each => each.ids));
  const holding = [...new Set([...desk.queue.map(item => item.id), ...touched])];
  const answer = await call("rows", { tab, by: desk.by, holding, wanted: Math.max(AHEAD - desk.queue.length, 0) });
  const kept = desk.queue.filter(item => touched.has(item.id) || answer.kept.includes(item.id));
  const fresh = answer.new.filter(item => !touched.has(item.id)).map(withPicture);
  if (kept.length < desk.queue.length) wakeRows();
  desk.dealt = !touched.size && kept.length === desk.queue.length;
  desk.queue = [...kept, ...fresh];
  fresh.forEach(preload);
}));

// A picture is fetched while its row waits, and held here, so that it shows at once.
const pictures = [];
function preload(item) {
  if (item.picture) pictures.push(Object.assign(new Image(), { src: item.picture }));
  pictures.splice(0, pictures.length - 3 * AHEAD);
}
