// The view that sets a target, proves, tries a text, adds a batch and exports.
import { byId, download, el, labelName } from "./labeller.js";
import { classes, desk, setName, wakeRows, wakeSync } from "./desk.js";
import { call, outbox, request } from "./server.js";

// `job` takes the form's fields and the button that was pressed, and gives the words to show.
function onSubmit(id, job) {
  const form = byId(id), say = (textContent, className = "") => Object.assign(form.querySelector("output"), { textContent, className });
  form.onsubmit = async event => {
    event.preventDefault();
    if (form.ariaBusy === "true") return;
    form.ariaBusy = "true";
    say("Working…");
    while (outbox.length && !desk.problems.sync) await new Promise(resolve => setTimeout(resolve, 50)); // it rests on them
    await job(new FormData(form), event.submitter).then(say, error => say(error.message, "failed"));
    form.ariaBusy = "false";
    wakeSync();
    wakeRows();
  };
}

const share = percent => (percent ? +(percent / 100).toFixed(8) : null);
const percent = least => (least ? +(100 * least).toFixed(6) : "");

onSubmit("target-form", async fields => {
  const target = fields.get("target");
  await call("target", { target: share(target) });
  return target ? `The target is ${target}%.` : "There is no target.";
});

onSubmit("recall-form", async fields => {
  const [label, least] = [fields.get("label"), fields.get("least")];
  await call("recall", { label, least: share(least) });
  return least ? `It is to find ${least}% of ${label}.` : `There is no target for ${label}.`;
});

onSubmit("tune-form", async () => {
  await call("tune", {});
  return "";
});

onSubmit("prove-form", async (fields, pressed) => {
  if (pressed === byId("abandon")) {
    if (!confirm("Give up the test? The try is spent, and later ones are harder.")) return "";
    await call("abandon", {});
    return "The test was given up.";
  }
  const size = await call("prove", { size: +fields.get("size") || null });
  desk.queue = [];
  location.hash = "label";
  return `The classifier is frozen, and its test has ${size} rows.`;
});

onSubmit("try-form", async fields => {
  const { label, probability, novel } = await call("try", { text: fields.get("text") });
  const sure = probability === null ? "" : `, with a probability of ${Math.min(Math.round(100 * probability), 99)}%`;
  return `It says ${labelName(label)}${sure}.${novel ? " The text is unlike those that it has seen." : ""}`;
});

onSubmit("add-form", async fields => {
  const most = desk.state.most_uploaded, files = fields.getAll("files");
  if (files.length > 1000 || files.reduce((sum, file) => sum + file.size + 300, 0) > most) {
    throw new Error(`That is over ${most >> 20} MB or 1,000 files. Add it in parts, or with: shotcast add`);
  }
  fields.set("by", desk.by);
  return call("add", fields);
});

onSubmit("export-form", async (fields, { value: name }) => {
  download(await (await request("export", { name, which: fields.get("which") || null })).blob(), name);
  return `${name} is in your downloads.${name === "model.zip" ? " Unzip it, and run: shotcast serve model" : ""}`;
});

byId("by").value = desk.by;
byId("by").oninput = ({ target }) => setName(target.value);

// A field is set only when what it shows has changed, or typing in it would be undone.
const shown = {}, isNew = (name, ...values) => shown[name] !== (shown[name] = JSON.stringify(values));
byId("recall-of").onchange = () => showProject(desk.state);

export function showProject({ panel, target, min_recall: recalls, texts, can_tune: canTune, tuning, tuned }) {
  if (isNew("target", target)) byId("target").value = percent(target);
  const names = classes().map(each => each.name), list = byId("recall-of"), aimed = new Map(Object.entries(recalls));
  if (isNew("names", names, recalls)) {
    const picked = list.value || Object.keys(recalls)[0];
    list.replaceChildren(el("option", { value: "" }, "Choose"), ...names.map(value => (
      el("option", { value, selected: value === picked }, aimed.has(value) ? `${value} (${percent(aimed.get(value))}%)` : value))));
  }
  if (isNew("least", aimed.get(list.value))) byId("least").value = percent(aimed.get(list.value));
  byId("tuning").hidden = !canTune;
  byId("tune").disabled = tuning;
  if (isNew("tuned", tuning, tuned)) byId("tuned").textContent = tuning ? "Tuning has begun. You can go on labelling." : tuned;
  byId("trying").hidden = byId("by-meaning").hidden = !texts;
  byId("abandon").hidden = panel?.kind !== "testing";
  byId("prove").disabled = panel?.kind === "testing";
  const choices = [...panel?.promise ? [["proved", "The proved classifier"]] : [], ["current", "The newest, with no promise"]];
  if (panel?.outdated) choices.unshift(["", "Choose: the promise is outdated"]);
  if (byId("which").length !== choices.length) byId("which").replaceChildren(...choices.map(([value, words]) => el("option", { value }, words)));
}
