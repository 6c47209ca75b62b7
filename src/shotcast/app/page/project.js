// The view that sets a target, proves, tries a text, adds a batch and exports.
import { byId, download, el } from "./labeller.js";
import { desk, setName, wakeRows, wakeSync } from "./desk.js";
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

onSubmit("target-form", async fields => {
  const target = fields.get("target");
  await call("target", { target: target ? +(target / 100).toFixed(8) : null });
  return target ? `The target is ${target}%.` : "There is no target.";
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
  return `It says ${label}${sure}.${novel ? " The text is unlike those that it has seen." : ""}`;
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

let shownTarget;
export function showProject({ panel, target, texts }) {
  if (shownTarget !== target) byId("target").value = target ? +(100 * target).toFixed(6) : "";
  shownTarget = target;
  byId("trying").hidden = byId("by-meaning").hidden = !texts;
  byId("abandon").hidden = panel?.kind !== "testing";
  byId("prove").disabled = panel?.kind === "testing";
  const choices = [...panel?.promise ? [["proved", "The proved classifier"]] : [], ["current", "The newest, with no promise"]];
  if (panel?.outdated) choices.unshift(["", "Choose: the promise is outdated"]);
  if (byId("which").length !== choices.length) byId("which").replaceChildren(...choices.map(([value, words]) => el("option", { value }, words)));
}
