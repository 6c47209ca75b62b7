// The status that is always in view.
import { byId, el, labelName, sample, task } from "./labeller.js";
import { call, withPicture } from "./server.js";

export const number = value => value.toLocaleString("en");
const STEPS = { ready: "Start the test", proved: "Export the classifier" };
let drawn;

export function showStatus({ panel, target, min_recall: recalls, rows, labelled, stale, busy }) {
  byId("count").textContent = `${number(labelled)} of ${number(rows)}`;
  byId("stale").textContent = stale ? "measuring…" : "";
  byId("busy").hidden = !busy;
  if (busy) {
    byId("busy").firstChild.textContent = busy.words;
    Object.assign(byId("busy").lastChild, { max: busy.total, value: busy.done });
  }
  if (!panel || drawn === (drawn = JSON.stringify([panel, target, recalls]))) return;
  for (const part of ["number", "interval", "price"]) byId(part).textContent = panel[part];
  Object.assign(byId("advice"), { textContent: panel.advice, className: panel.kind });
  const step = STEPS[panel.kind] ?? (panel.tune ? "Tune the encoder" : target || Object.keys(recalls).length || panel.kind === "testing" ? "" : "Set a target");
  Object.assign(byId("step"), { textContent: step, hidden: !step });
  byId("promise").hidden = !panel.promise;
  byId("promise").lastChild.textContent = `${panel.promise} ${panel.outdated}`;
  byId("curve").replaceChildren(el("h2", {}, task.several ? "Micro-F1 by labels" : "Accuracy by labels"),
    panel.curve ? curve(panel.curve, target) : el("p", { className: "fine" }, "The curve and its forecast come after about 40 labels."));
  const open = new Set([...byId("weakest").querySelectorAll("details[open]")].map(each => each.title));
  byId("weakest").replaceChildren(...panel.weakest.length ? [el("h2", {}, task.several ? "Weakest tags" : "Weakest classes")] : [], ...panel.weakest.map(each => weak(each, open)));
  byId("notes").hidden = !panel.notes.length;
  byId("notes").firstChild.textContent = `Good to know (${panel.notes.length})`;
  byId("notes").lastChild.replaceChildren(...panel.notes.map(note => el("li", {}, note)));
}

// Mistakes are fetched only when they are opened, since the project notes every guess that is shown.
function weak({ name, counts }, open) {
  const list = el("ul", { className: "rows" });
  const line = row => el("li", {}, sample(withPicture(row)), el("span", { className: "fine" }, `${task.several ? "given" : "taken for"} ${labelName(row.guess)}`));
  async function ontoggle({ target }) {
    if (target.open) list.replaceChildren(...await call("mistakes", { label: name }).then(found => found.map(line), error => [error.message]));
  }
  return el("details", { title: name, open: open.has(name), ontoggle },
    el("summary", {}, name, el("span", { className: "fine" }, counts)), list);
}

function svg(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

function curve({ measured, forecast }, target) {
  const [now, accuracy, low, high] = forecast[0], [most, expected] = forecast.at(-1), percent = share => `${+(100 * share).toFixed(1)}%`;
  const floor = Math.min(Math.floor(5 * Math.min(low, target ?? 1, ...measured.map(point => point[1]))) / 5, 0.8);
  const x = rows => 36 + (256 * rows) / most, y = share => 8 + (122 * (1 - share)) / (1 - floor);
  const path = (kind, points) => svg("polyline", { class: kind, points: points.map(([rows, share]) => [x(rows), y(share)]).join(" ") });
  const text = (words, left, top, anchor, kind = "") => svg("text", { x: left, y: top, "text-anchor": anchor, class: kind }, words);
  const level = (kind, share) => path(kind, [[0, share], [most, share]]);
  const words = `Measured: ${percent(accuracy)} with ${now} labels. Forecast: ${percent(expected)} with ${most}.`;
  return svg("svg", { viewBox: "0 0 300 150", role: "img", "aria-label": words },
    ...[floor, (floor + 1) / 2, 1].flatMap(share => [level("grid", share), text(percent(share), 32, y(share) + 4, "end")]),
    path("band", [...forecast.map(point => [point[0], point[2]]), ...forecast.toReversed().map(point => [point[0], point[3]])]),
    ...target ? [level("target", target), text("target", x(most), y(target) + (y(target) > 116 ? -4 : 12), "end", "goal")] : [],
    path("forecast", forecast), path("measured", measured), path("measured", [[now, low], [now, high]]),
    svg("circle", { cx: x(now), cy: y(accuracy), r: 4 }),
    text(`measured at ${number(now)}`, x(now), 145, "middle"), text(`forecast to ${number(most)}`, x(most), 145, "end"));
}
