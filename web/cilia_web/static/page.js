// Signs in, and shows the screen that the address names. So each tab has a case of its own.

import { call, json } from "./api.js";
import { $, $$, once } from "./dom.js";
import { onFiles } from "./dropping.js";
import { complain } from "./messages.js";
import { play } from "./player.js";
import "./regions.js";
import "./report.js";
import { newCase } from "./sample.js";
import { has, onRender, open, state } from "./state.js";
import { showTab } from "./tabs.js";
import { upload } from "./uploading.js";
import "./videos.js";
import { showSamples, showWorklist } from "./worklist.js";

const login = $("#login");

function show(screen) {
  for (const element of $$("main, #login")) element.hidden = element.id !== screen;
}

async function route() {
  if (!state.session) return;
  const [, screen, id] = location.hash.match(/^#(case|samples)\/(\w+)$/) ?? [];
  show(screen === "case" ? null : screen ?? "worklist"); // a case appears only once it has come
  $("dialog").close();
  play(null);
  await open(screen === "case" ? id : null);
  if (screen === "samples") await showSamples(id).catch(complain);
  if (!screen) await showWorklist();
}

async function enter(credentials, token) {
  await call("POST", "session", { body: credentials, headers: token ? { Authorization: `Bearer ${token}` } : {} });
  const { account, name, role, lab, expires_after_s: expiry } = (state.session = await json("GET", "session"));
  // What one person has typed and not saved must not be saved in the next one's name.
  if ((sessionStorage.account ?? account) !== account) sessionStorage.clear();
  sessionStorage.account = account;
  $("nav").hidden = false;
  $("#user").textContent = account && `${name}, ${role}`;
  $("#sign-out").hidden = !account;
  $("#new-case").hidden = !has("technician");
  $("#keeping").textContent = expiry ? `Nothing is kept here: a case is deleted after ${Math.ceil(expiry / 60)} minutes without use.` : lab;
  login.reset();
  await route();
}

async function askToSignIn() {
  if (!login.hidden) return;
  Object.assign(state, { session: null, id: null, case: null });
  play(null);
  $("nav").hidden = true;
  const { account, token } = await json("GET", "sign-in");
  if (!account && !token) return enter().catch(({ message }) => complain({ message }));
  for (const [name, wanted] of Object.entries({ account, password: account, token })) {
    login.elements[name].parentElement.hidden = !(login.elements[name].required = wanted);
  }
  show("login");
}

login.onsubmit = (event) => {
  event.preventDefault();
  const { token, ...credentials } = Object.fromEntries(new FormData(login));
  $("#errors").replaceChildren();
  enter(credentials, token.trim()).catch(complain);
};
$("#sign-out").onclick = () => call("DELETE", "session").then(() => {
  sessionStorage.clear();
  location.replace(location.pathname);
}, complain);
$("#new-case").onclick = once(() => newCase().then(() => showTab("sample"), complain));

onFiles(async (reading) => {
  try {
    const open = state.id, batches = await reading;
    if (!batches.flat().length) throw new Error("There are no files in that.");
    upload(open ?? (await newCase()), batches);
  } catch (error) {
    complain(error);
  }
});
onRender(() => show("case"));
document.addEventListener("signed-out", () => askToSignIn().catch(complain));
window.addEventListener("hashchange", route);
enter().catch((error) => (error.status === 401 ? askToSignIn() : complain(error)));
