// Talking to the app. A change waits in the browser's storage until the app has said that it is on disk.
import { stored } from "./labeller.js";

const token = new URLSearchParams(location.search).get("token");
const random = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
const prefix = `shotcast ${token?.slice(0, 8)}`; // another project may get this port later
export const remembered = (name, area) => stored(`${prefix} ${name}`, area);

const tabMemory = remembered("tab", "sessionStorage");
export const tab = tabMemory.read() ?? random();
tabMemory.write(tab);

export async function request(path, body, signal) {
  const json = body !== undefined && !(body instanceof FormData);
  const headers = { Authorization: `Bearer ${token}`, ...json && { "Content-Type": "application/json" } };
  const options = { method: body ? "POST" : "GET", headers, body: json ? JSON.stringify(body) : body, signal };
  const response = await fetch(`/api/${path}`, options).catch(() => {
    throw new Error("The app does not answer. If it has stopped, run the same command again.");
  });
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({ detail: "The app has failed. See its terminal." }));
  throw Object.assign(new Error(problem.detail), { status: response.status });
}

export const call = async (...given) => (await request(...given)).json();

export function withPicture(item) {
  const picture = `/api/picture?${new URLSearchParams({ id: item.id, token })}`;
  return item.text === null ? { ...item, picture, small: `${picture}&small=1` } : item;
}

// Runs `job` for ever: at once when woken, and else every second.
export function keepDoing(job) {
  let woken = false, wake = () => {};
  (async () => {
    for (;;) {
      woken = false;
      await Promise.resolve().then(job).catch(reportError);
      if (!woken) await new Promise(resolve => { wake = resolve; setTimeout(resolve, 1000); });
    }
  })();
  return () => { woken = true; wake(); };
}

// One entry for each change, so that tabs never write over each other's. Any tab sends what it finds when it opens.
function leftBehind() {
  try {
    const names = Object.keys(localStorage).filter(name => name.startsWith(`${prefix} change `));
    return names.map(name => ({ ...stored(name).read(), late: true })).sort((a, b) => a.time - b.time);
  } catch { return []; }
}

export const outbox = leftBehind();

export function post(change) {
  const time = Math.max(Date.now(), (outbox.at(-1)?.time ?? 0) + 1), made = { ...change, key: random(), tab, time };
  outbox.push(made);
  remembered(`change ${made.key}`).write(made);
  return made;
}

function forget(changes) {
  for (const { key } of outbox.splice(0, changes.length)) {
    try { localStorage.removeItem(`${prefix} change ${key}`); } catch { /* it was never stored */ }
  }
}

// Sends the oldest changes, and gives the project's state.
export async function sync() {
  const sent = outbox.slice(0, outbox[0]?.alone ? 1 : 20), changes = sent.map(each => ({ ...each, since: each.late ? each.since : null }));
  try {
    const state = await call("sync", { changes }, AbortSignal.timeout(15_000));
    forget(sent);
    return state;
  } catch (error) {
    // One that can never be taken must not hold up the rest.
    const hopeless = [413, 422].includes(error.status);
    if (hopeless && sent.length === 1) forget(sent);
    else for (const each of hopeless ? sent : outbox) each[hopeless ? "alone" : "late"] = true;
    throw Object.assign(error, { lost: hopeless && sent.length === 1 });
  }
}

addEventListener("beforeunload", event => { if (outbox.some(each => each.late)) event.preventDefault(); });
