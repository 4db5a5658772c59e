// The open case as the server last described it, and the one way to change it.

import { call, json } from "./api.js";
import { complain } from "./messages.js";

const ROLES = ["viewer", "technician", "reader", "admin"];
const BUSY_POLL_MS = 300, IDLE_POLL_MS = 3000;

export const state = { session: null, id: null, case: null, selected: null };
const listeners = [];
let turn = Promise.resolve(), changes = 0, timer, withdrawComplaint;

export const onRender = (listener) => listeners.push(listener);
export const render = () => state.case && listeners.forEach((listener) => listener(state.case));
export const has = (role) => ROLES.indexOf(state.session.role) >= ROLES.indexOf(role);
export const mayEdit = (role) =>
  has(role) && state.case.status !== "signed" && !(role === "reader" && state.case.blind);
export const selectedVideo = () => state.case?.videos.find((video) => video.id === state.selected);
export const path = (rest = "") => `cases/${state.id}${rest}`;

/** With null it closes the case. */
export async function open(id) {
  Object.assign(state, { id, case: null, selected: null });
  await refresh();
}

function show(latest) {
  if (latest.id !== state.id) return;
  state.case = latest;
  if (!selectedVideo()) state.selected = (latest.videos.find((video) => video.frames) ?? latest.videos[0])?.id ?? null;
  render();
  pollLater();
}

function pollLater() {
  clearTimeout(timer);
  // A temporary case expires when it is not used, so it is not asked for without need.
  if (state.case?.state === "running") timer = setTimeout(refresh, BUSY_POLL_MS);
  else if (!state.session.expires_after_s || withdrawComplaint) timer = setTimeout(refresh, IDLE_POLL_MS);
}

export async function refresh() {
  const { id } = state, seen = (changes += 1);
  if (!id) return;
  try {
    const latest = await json("GET", path());
    withdrawComplaint?.();
    withdrawComplaint = null;
    if (seen === changes) show(latest); // or else a later answer is on its way
  } catch (error) {
    if (id !== state.id) return;
    const withdraw = complain(error);
    if (error.status === 404) location.hash = "";
    else if (error.status !== 401) {
      withdrawComplaint = withdraw;
      pollLater();
    }
  }
}

/**
 * Sends a change after those before it, and resolves to whether it was saved. It bears the revision
 * that is on show, so the server refuses it if another reader's change has not been seen here.
 */
export function change(method, rest, body, { revised = true } = {}) {
  const { id } = state;
  let { revision } = state.case;
  return (turn = turn.then(async () => {
    if (state.case?.id === id) ({ revision } = state.case);
    try {
      const response = await call(method, `cases/${id}${rest}`, { body: revised ? { ...body, revision } : body });
      const latest = response.status === 204 ? null : await response.json();
      changes += 1;
      await (latest?.id === state.id ? show(latest) : refresh());
      return true;
    } catch (error) {
      complain(error);
      await refresh();
      return false;
    }
  }));
}

/** Resolves once every change so far has been answered. */
export const settled = () => turn;

window.addEventListener("focus", refresh);
