
// The offline page. This follows labeller.js in one script.
const data = JSON.parse(byId("data").textContent);
const memory = stored(data.storage), keyMemory = stored(`${data.storage} keys`);

task.several = Boolean(data.several);

// A label is kept as the sheet's cell. Tags are a list in JSON there, or as typed by hand: "a; b", or "none".
const cellOf = label => (task.several ? JSON.stringify(label) : label);
function labelIn(cell) {
  if (!task.several) return cell;
  try { if (cell.startsWith("[")) return JSON.parse(cell).map(String); } catch { /* a tag may start with a bracket */ }
  return bare(cell) === "none" ? [] : cell.split(";").map(tag => tag.trim()).filter(Boolean);
}

// The state is a list of steps, each of [item, cell] pairs. A skip has an empty cell.
// A step that is `aside` is a correction or a loaded sheet, and does not move the place in the round.
let steps = [], undone = [], keys = keyMemory.read() ?? {};

const restore = () => { steps = memory.read()?.steps ?? []; };
const labels = () => new Map([...data.labels.entries(), ...steps.flatMap(step => step.pairs)].filter(([, label]) => label));

// The next item with no label. Skipped ones come round again after the last.
function current() {
  const done = labels(), after = (steps.findLast(step => !step.aside)?.pairs[0][0] ?? -1) + 1;
  return data.items.map((_, step) => (after + step) % data.items.length).find(item => !done.has(item));
}

function classes() {
  const given = [...labels().values()].flatMap(labelIn), few = data.classes.length <= 10;
  return [...new Set([...data.classes, ...given])].map(name => (
    { name, rows: given.filter(each => each === name).length, description: few && data.classes.includes(name) ? "" : null }));
}

function change(action) {
  action();
  if (!memory.write({ steps })) byId("kept").textContent = "This browser will not keep your labels through a reload. Save the sheet often.";
  show();
}

const add = (pairs, aside) => change(() => { steps.push({ pairs, aside }); undone = []; });
const view = labeller(byId("labeller"), {
  label: label => add([[current(), cellOf(label)]]),
  skip: () => add([[current(), ""]]),
  undo: () => change(() => undone.push(steps.pop())),
  redo: () => change(() => steps.push(undone.pop())),
});

function show() {
  const done = labels(), last = steps.at(-1)?.pairs.at(-1), known = classes(), [item, cell] = undone.at(-1)?.pairs[0] ?? [];
  keyMemory.write(keys = withKeys(keys, known));
  byId("count").textContent = `${done.size} of ${data.items.length} labelled`;
  Object.assign(byId("progress"), { max: data.items.length, value: done.size });
  view.show({
    item: data.items[current()], empty: `All labelled. Save the sheet as ${data.file}.`, classes: known, keys,
    last: !last ? "" : last[1] ? `The last one: ${labelName(labelIn(last[1]))}` : "The last one was skipped.",
    undone: cell && item === current() ? labelIn(cell) : null,
    cost: "A skip comes round again; left blank, it may count as an error.", canUndo: steps.length, canRedo: undone.length,
  });
  const earlier = byId("earlier").open ? [...done].sort(([a], [b]) => a - b) : [];
  byId("history").replaceChildren(...earlier.map(([item, cell]) => [item, labelName(labelIn(cell))]).map(([item, label]) => el("li", {}, sample(data.items[item]),
    button(label, () => correct(item), { id: `change-${item}`, className: "tag", "aria-label": `Change ${label}` }))));
}

function correct(item) {
  askClass("Change this label", { ...data.items[item], label: labelIn(labels().get(item)) }, classes(), keys, label => {
    add([[item, cellOf(label)]], true);
    byId(`change-${item}`).focus();
  });
}

// A label that is typed into a sheet stands as typed, so a "q" after the key says that its apostrophe is ours.
const [KEY, LABEL] = ["key", "label"].map(name => data.header.indexOf(name));
const unmarked = key => key?.replace(/q$/, "");
const FORMULA = /^'*\s*[=+\-@\uff1d\uff0b\uff0d\uff20]/;

function save() {
  const quoted = cell => (typeof cell === "number" ? cell : `"${cell.replaceAll('"', '""')}"`);
  const given = labels(), lines = data.rows.map((row, item) => {
    const label = given.get(item) ?? "", inert = FORMULA.test(label), key = unmarked(row[KEY]);
    return row.with(LABEL, inert ? `'${label}` : label).with(KEY, inert && key.startsWith("v3") ? `${key}q` : key).map(quoted).join(",");
  });
  const sheet = [data.header.join(","), ...lines, ""].join("\n");
  download(new Blob(["\ufeff", sheet], { type: "text/csv" }), data.file);
  byId("kept").textContent = `Saved to your browser's downloads. Move it over ${data.file}, where the command wrote that.`;
  view.focus();
}

// A spreadsheet may have saved it, with another separator and fewer quotes.
function parsed(sheet) {
  const separator = /[,;\t]/.exec(sheet)?.[0] ?? ",", lines = [[]];
  for (const [, inside, plain, end] of sheet.matchAll(new RegExp(`(?:"([^"]*(?:""[^"]*)*)"|([^${separator}\r\n]*))(${separator}|\r\n?|\n|$)`, "g"))) {
    lines.at(-1).push(inside?.replaceAll('""', '"') ?? plain);
    if (end !== separator) lines.push([]);
  }
  return lines;
}

async function load(file) {
  const [header, ...lines] = parsed(await file.text()), [key, label] = ["key", "label"].map(name => header.indexOf(name));
  const items = new Map(data.rows.map((row, item) => [unmarked(row[KEY]), item]));
  const own = label < 0 ? [] : lines.filter(line => items.has(unmarked(line[key])));
  const ours = line => (line[key].endsWith("q") || !line[key].startsWith("v3")) && line[label].startsWith("'") && FORMULA.test(line[label]);
  const pairs = own.map(line => [items.get(unmarked(line[key])), line[label].slice(ours(line) ? 1 : 0).trim()]).filter(([, name]) => name);
  const garbled = pairs.some(([, name]) => name.includes("\ufffd"));
  if (pairs.length && !garbled) add(pairs, true);
  byId("kept").textContent = !own.length ? `${file.name} has none of this page's rows. Choose a saved ${data.file}.`
    : garbled ? `${file.name} is not in UTF-8. Save it as “CSV UTF-8”, and load that.` : `Labels loaded from ${file.name}: ${pairs.length}.`;
  byId("file").value = "";
  view.focus();
}

addEventListener("keydown", event => {
  if (shortcut(event) !== "s") return;
  event.preventDefault();
  if (!event.repeat) save();
}, true);
addEventListener("storage", event => { if (event.key === data.storage) { restore(); show(); } }); // this page in another tab
byId("save").onclick = save;
byId("load").onclick = () => byId("file").click();
byId("file").onchange = event => event.target.files[0] && load(event.target.files[0]);
byId("earlier").ontoggle = show;
restore();
show();
view.focus();
