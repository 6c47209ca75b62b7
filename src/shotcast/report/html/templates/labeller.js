// One row and its classes, for the app and for the offline page. Users' text only ever goes into text nodes.

export const byId = id => document.getElementById(id);

export function el(tag, properties = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (/^(aria-|role$)/.test(name)) node.setAttribute(name, value);
    else node[name] = value;
  }
  node.append(...children.filter(Boolean));
  return node;
}

export const button = (text, onclick, more = {}) => el("button", { type: "button", onclick, ...more }, text);
export const bare = text => text.normalize("NFC").toLowerCase().replace(/[\s_]+/g, " ").trim();
export const task = { several: false }; // if so, a label is a list of tags
export const labelName = label => (Array.isArray(label) ? label.join(", ") || "no tag" : label);
export const download = (blob, name) => el("a", { href: URL.createObjectURL(blob), download: name }).click();

// A browser may refuse to store anything. Then `write` gives false.
export const stored = (name, area = "localStorage") => ({
  read() { try { return JSON.parse(window[area].getItem(name)); } catch { return null; } },
  write(value) { try { window[area].setItem(name, JSON.stringify(value)); return true; } catch { return false; } },
});

const composing = event => event.isComposing || event.keyCode === 229; // Safari ends a word with the latter alone
const touch = matchMedia("(pointer: coarse)");

// The letter of a Ctrl or Cmd shortcut, under Caps Lock and in any alphabet.
export function shortcut(event) {
  if (!(event.ctrlKey || event.metaKey) || event.altKey) return null;
  return (/^[ -~]$/.test(event.key) ? event.key : event.code.replace("Key", "")).toLowerCase();
}

// A double click or a held key acts once: the second would land on a row that nobody has seen.
let lastTap = -Infinity;
addEventListener("click", event => {
  if (!event.target.closest("button, [role=option]")) return;
  const again = event.detail > 1 || (event.pointerType === "touch" && event.timeStamp - lastTap < 300);
  lastTap = event.timeStamp;
  if (again) { event.preventDefault(); event.stopPropagation(); }
}, true);
addEventListener("keydown", event => {
  if (event.repeat && event.key === "Enter") { event.preventDefault(); event.stopPropagation(); }
}, true);

// The digit of each class that has one. A class earns it with a second row or a description, and then keeps it.
// A digit that begins another class's name is left for typing.
export function withKeys(earlier, classes) {
  const fits = (digit, name) => classes.every(each => each.name === name || !each.name.startsWith(digit));
  const kept = Object.entries(earlier).filter(([digit, name]) => classes.some(each => each.name === name) && fits(digit, name));
  const keys = Object.fromEntries(kept);
  for (const { name, rows, description } of classes.toSorted((a, b) => b.rows - a.rows)) {
    if ((rows < 2 && description === null) || Object.values(keys).includes(name)) continue;
    const digit = [.../^\d/.exec(name) ?? [], ..."1234567890"].find(each => !(each in keys) && fits(each, name));
    if (digit) keys[digit] = name;
  }
  return keys;
}

// A box to type in, and the classes that match. They never stand in the order of a guess, and none is preselected.
// Once `tick` has been given a list, picking ticks or unticks a tag, and the row is given as a whole.
function picker(inputId, listId, give) {
  let classes = [], keys = {}, choices = [], selected = null, drawn = "", ticked = null, hadNone = false, first = null;
  const summary = el("p", { className: "ticked", role: "status", dir: "auto" });
  const none = button("", () => { clear(); give(ticked ? [] : "none of these"); });
  const done = button("Done", () => give(ticked), { className: "primary" });
  const list = el("ul", { id: listId, className: "choices", role: "listbox", "aria-label": "Classes", tabIndex: -1 });
  const hint = el("span", { className: "hint" });
  const input = el("input", {
    id: inputId, role: "combobox", "aria-controls": listId, "aria-expanded": true, "aria-label": "Class", dir: "auto",
    autocomplete: "off", autocapitalize: "off", spellcheck: false,
    oninput() { selected = null; draw(); },
  });
  const typed = () => input.value.trim();
  const all = () => [...classes, ...(ticked ?? []).filter(name => classes.every(each => each.name !== name)).map(name => ({ name }))];
  const exact = () => (all().find(each => each.name === typed()) ?? all().find(each => bare(each.name) === bare(typed())))?.name;
  const keyOf = name => Object.keys(keys).find(digit => keys[digit] === name);

  function draw() {
    const query = bare(typed()), same = typed() && exact(), found = each => bare(`${each.name} ${each.description ?? ""}`);
    const rank = ({ name }) => (query ? (name === same ? 0 : bare(name).startsWith(query) ? 1 : 2) : name === first ? -1 : "1234567890x".indexOf(keyOf(name) ?? "x"));
    const [noun, plural] = task.several ? ["tag", "tags"] : ["class", "classes"];
    choices = all().filter(each => query.split(" ").every(word => found(each).includes(word)))
      .map(each => ({ name: each.name, description: each.description, rank: rank(each) }))
      .sort((a, b) => a.rank - b.rank || order.compare(a.name, b.name));
    if (typed() && !same) choices.push({ name: typed(), fresh: noun });
    const state = JSON.stringify([choices, keys, input.value]);
    if (state !== drawn) list.replaceChildren(...choices.map(option)); // or a refresh would eat a click
    drawn = state;
    const place = choices.findIndex(each => each.name === selected);
    if (place < 0) selected = null;
    [...list.children].forEach((line, each) => {
      line.ariaSelected = each === place;
      line.ariaChecked = ticked?.includes(choices[each].name) ?? null;
    });
    input.placeholder = classes.length > 1 ? `Find among ${classes.length} ${plural}, or add one` : `Type a ${noun}`;
    input.setAttribute("aria-activedescendant", place < 0 ? "" : `${listId}-${place}`);
    const does = !ticked ? "gives" : ticked.includes(same) ? "unticks" : "ticks";
    hint.textContent = selected !== null || !typed() ? "" : same ? `Enter ${does} it` : `${choices.length > 1 ? "↓ picks, " : ""}Enter makes a new ${noun}`;
    summary.hidden = done.hidden = !ticked;
    const words = ticked?.map(name => `✓ ${name}`).join("   ") || "Tick every tag that applies.";
    if (summary.textContent !== words) summary.textContent = words;
    // Neither may throw away a tick or a name half typed, and an idle Enter must not say that no tag applies.
    none.textContent = ticked ? "No tag applies" : "None of these";
    none.disabled = Boolean(ticked && (ticked.length || typed()));
    done.disabled = !(ticked?.length || hadNone) || Boolean(typed());
  }

  function option({ name, description, fresh }, place) {
    const key = !input.value && keyOf(name);
    const properties = { id: `${listId}-${place}`, role: "option", className: fresh ? "fresh" : "", title: description || name, onclick: () => pick(name) };
    return el("li", properties, key && el("kbd", {}, key), el("span", { dir: "auto" }, fresh ? `New ${fresh}: ${name}` : name, description && el("small", {}, description)));
  }

  function move(step) {
    const place = Math.max(0, Math.min(choices.length - 1, choices.findIndex(each => each.name === selected) + step));
    selected = choices[place]?.name ?? null;
    draw();
    input.focus({ preventScroll: true });
    list.children[place]?.scrollIntoView({ block: "nearest" });
  }

  function clear() { input.value = ""; selected = null; draw(); }
  function tick(tags, asked) { [ticked, hadNone, first] = [task.several ? tags ?? [] : null, tags?.length === 0, asked]; draw(); list.scrollTop = 0; }
  function pick(name) {
    ticked &&= ticked.includes(name) ? ticked.filter(each => each !== name) : [...ticked, name];
    clear();
    if (!ticked) give(name);
    else if (!touch.matches) input.focus({ preventScroll: true });
  }

  // What a key does here, if anything.
  function actionFor(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return null;
    if (event.key === "ArrowDown" || event.key === "ArrowUp") return () => move(event.key === "ArrowUp" ? -1 : 1);
    if (event.key === "Escape" && (input.value || selected !== null)) return clear;
    const name = selected ?? (typed() && (exact() ?? typed()));
    if (event.key === "Enter" && !event.target.closest("button, a, summary")) return () => (name ? pick(name) : done.click());
    const onScreenKeyboard = touch.matches && event.target === input;
    if (ticked && !input.value && event.key === "-" && !onScreenKeyboard) return () => event.repeat || none.click();
    if (!input.value && Object.hasOwn(keys, event.key) && !onScreenKeyboard) return () => event.repeat || pick(keys[event.key]);
    if (event.key.length === 1 && !(event.key === " " && event.target.closest("button, summary"))) input.focus({ preventScroll: true });
    return null;
  }

  const node = el("div", { className: "picker" }, summary, el("div", { className: "box" }, input, hint), list);
  return { node, input, none, done, tick, actionFor, offer(...given) { [classes, keys] = given; draw(); } };
}
const order = new Intl.Collator(undefined, { numeric: true });

// Ask in a dialog for the label of `item`, or with none for one class or tag. Call `give` unless the dialog is left.
export function askClass(title, item, classes, keys, give) {
  const choice = picker("other-search", "other-classes", name => { dialog.close(); dialog.remove(); give(name); });
  const dialog = el("dialog", { "aria-label": title, onclose: () => dialog.remove() },
    el("div", { className: "line" }, el("h2", {}, title), button("Cancel", () => dialog.close())), item && sample(item), choice.node,
    item && task.several && el("div", { className: "line" }, choice.none, choice.done));
  dialog.onkeydown = event => {
    event.stopPropagation();
    const action = !composing(event) && choice.actionFor(event);
    if (action) { event.preventDefault(); action(); }
  };
  choice.offer(classes, keys);
  if (item) choice.tick(item.label);
  document.body.append(dialog);
  dialog.showModal();
  if (!touch.matches) choice.input.focus();
}

// A row in a list.
export const sample = item => (item.picture
  ? el("span", { className: "sample" }, el("img", { src: item.small ?? item.picture, alt: "A picture", loading: "lazy" }))
  : el("span", { className: "sample", dir: "auto" }, item.text));

// Fills `root`. `on` has `label(label)`, `skip`, `undo` and `redo`. A row that comes back has its `tags`, and may `ask` about one.
export function labeller(root, on) {
  let shown, several;
  const focus = () => touch.matches || choice.input.focus({ preventScroll: true }); // on a phone that brings up the keyboard
  const act = action => () => { action(); focus(); };
  const give = name => { if (shown) on.label(name); focus(); };
  const choice = picker("search", "classes", give);
  const picture = el("img", { id: "picture", alt: "The picture to label", hidden: true }), text = el("p", { id: "text", dir: "auto" });
  const example = el("div", { id: "example", tabIndex: 0, role: "region", "aria-label": "The row to label", "aria-live": "polite" }, picture, text);
  const buttons = {
    undo: button("Undo", act(on.undo), { id: "undo" }),
    redo: button("Redo", act(on.redo), { id: "redo" }),
    none: Object.assign(choice.none, { id: "none" }),
    skip: button("Skip", act(on.skip), { id: "skip", "aria-describedby": "cost" }),
    done: Object.assign(choice.done, { id: "done" }),
  };
  const last = el("span", { id: "last", role: "status", dir: "auto" }), cost = el("span", { id: "cost" });
  const asked = el("p", { id: "asked", role: "status", dir: "auto" }), legend = el("p", { className: "fine keys" });
  root.classList.add("labeller");
  root.append(example, asked, choice.node, el("div", { className: "buttons" }, ...Object.values(buttons)), el("p", { className: "fine line" }, last, cost), legend);

  function actionFor(event) {
    const letter = shortcut(event), once = target => () => event.repeat || target.click();
    const page = { PageDown: 0.85, PageUp: -0.85 }[event.key];
    if (page && !letter) return () => example.scrollBy(0, page * example.clientHeight);
    if (event.target === example && /^Arrow(Up|Down)$/.test(event.key) && example.scrollHeight > example.clientHeight) return null;
    if (!choice.input.value && !event.altKey) {
      if (letter === "z" || (!letter && event.key === "ArrowLeft")) return once(event.shiftKey ? buttons.redo : buttons.undo);
      if (letter === "y") return once(buttons.redo);
      if (!letter && event.key === "ArrowRight") return once(buttons.skip);
    }
    return choice.actionFor(event);
  }

  document.addEventListener("keydown", event => {
    const elsewhere = event.target !== choice.input && event.target.closest("input, textarea, select");
    const action = !root.hidden && !elsewhere && !composing(event) && !document.querySelector("dialog") && actionFor(event);
    if (action) { event.preventDefault(); action(); }
  });

  function show(view) {
    const { item } = view, words = item ? item.text ?? "" : view.empty;
    if (item !== shown) example.scrollTop = 0;
    if (item?.picture && item !== shown) {
      picture.removeAttribute("src"); // or the last picture would stay until this one has come
      picture.src = item.picture;
    }
    if (several !== task.several) {
      const own = task.several ? [["0–9", "tick"], ["Enter", "done"], ["-", "no tag"]] : [["0–9", "label"]];
      const all = [...own, ["↓ Enter", "pick"], ["→", "skip"], ["←", "undo"], ["Shift ←", "redo"], ["Space", "first, to type a digit"]];
      legend.replaceChildren(...all.map(([key, does]) => el("span", {}, el("kbd", {}, key), ` ${does}`)));
    }
    if (task.several && (item !== shown || !several)) choice.tick(view.undone ?? item?.tags, item?.ask);
    [shown, several] = [item, task.several];
    asked.hidden = !item?.ask;
    const question = item?.ask ? `Does the new tag ${item.ask} apply? ${item.tags.length ? "The row’s own tags are ticked." : "The row has no tag so far."}` : "";
    if (asked.textContent !== question) asked.textContent = question;
    picture.hidden = !item?.picture;
    text.hidden = !picture.hidden;
    text.className = item ? "" : "empty";
    if (text.textContent !== words) text.textContent = words;
    if (last.textContent !== view.last) last.textContent = view.last;
    cost.textContent = view.cost ?? (item?.tags ? "A skip leaves its tags as they were." : "A skip may count as an error.");
    buttons.undo.disabled = !view.canUndo;
    buttons.redo.disabled = !view.canRedo;
    choice.offer(view.classes, view.keys);
    buttons.skip.disabled = !item;
    if (!item) buttons.none.disabled = buttons.done.disabled = true;
  }
  return { show, focus };
}
