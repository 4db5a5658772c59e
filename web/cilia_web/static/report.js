// The reader's conclusion, the signature, the downloads, and the case's history.

import { call, download, json } from "./api.js";
import { $, $$, button, fill, html, items, localTime, once, terms } from "./dom.js";
import { bind } from "./fields.js";
import { ask, complain } from "./messages.js";
import { whose } from "./sample.js";
import { change, has, mayEdit, onRender, path, refresh, settled, state } from "./state.js";

const MAIN_DOWNLOADS = { "report.pdf": "PDF", "report.html": "HTML", "report.json": "JSON" };
let trailOf = null;

/** The server refuses it if the case is no longer the one on show. */
async function fetchResult(name, version) {
  await settled();
  const query = new URLSearchParams(version ? { version } : { basis: state.case.basis });
  await download(path(`/results/${name}?${query}`)).catch((error) => {
    complain(error);
    refresh();
  });
}

function downloads(names) {
  const others = names.filter((name) => !(name in MAIN_DOWNLOADS));
  return names.length ? [
    ...Object.entries(MAIN_DOWNLOADS).map(([name, text]) => button("", text, () => fetchResult(name))),
    html("details", {}, html("summary", {}, "More"), ...others.map((name) => button("link", name, () => fetchResult(name)))),
  ] : [];
}

async function showTrail({ id, basis, blind }) {
  if ($("#history").hidden) return void (trailOf = null);
  if (trailOf === (trailOf = `${id} ${basis}`)) return;
  const events = blind ? [] : await json("GET", `cases/${id}/trail`);
  if (id !== state.id) return;
  $("#trail").replaceChildren(...events.reverse().map(({ time, name, action, detail }) =>
    html("li", {}, html("span", { className: "soft" }, `${localTime(time)} `), `${name || "Someone"} ${action}`, detail && `: ${detail}`)));
}

onRender((current) => {
  const { reading, result, status, blind } = current, editable = mayEdit("reader");
  $("#second-read").hidden = !(blind && has("reader"));
  $("#first-read").hidden = blind;
  $("#keeping-actions").hidden = !has("admin");
  const signed = reading?.signed ?? [];
  fill($("#versions"), [current.id, signed], () => signed.map((line, index) =>
    html("li", {}, `${line} `, button("link", `PDF of version ${index + 1}`, () => fetchResult("report.pdf", index + 1)))));
  showTrail(current).catch(complain);
  if (blind) return;
  $("#standing").textContent = reading.standing;
  $("#concluding").disabled = $("#sign").hidden = !editable;
  $("#amend").hidden = !(status === "signed" && has("reader"));
  $("#ask").hidden = !(editable && state.session.account) || reading.has_second_read;
  $("#ask").textContent = status === "second read" ? "Withdraw the request" : "Ask for a second read";
  fill($("#downloads"), [result?.downloads], () => downloads(result?.downloads ?? []));
  fill($("#changes"), reading.changes, () => items(reading.changes.length ? reading.changes : ["Nothing."]));
  fill($("#reasons"), reading.reasons, () => items(reading.reasons));
  fill($("#measurements"), reading.measurements, () => terms(reading.measurements));
  $("#notes").textContent = reading.notes.join(" ");
});

for (const input of $$("[data-review]")) {
  const name = input.dataset.review;
  bind(input, name, () => state.case.reading?.[name], (value) => change("PATCH", "/review", { [name]: value || null }));
}

$("#sign").onclick = once(async () => {
  await settled();
  await settled(); // a field that has just lost the focus queues its change only after the first
  const { basis, name, details, reading } = state.case;
  if ($(".unsaved")) return complain(new Error("A field is not saved yet. It has an orange border."));
  if (!reading.conclusion) return complain(new Error("Choose your conclusion before you sign."));
  const question = `Sign the report of ${whose(name, details.patient)} as ${reading.conclusion}? It cannot change afterwards.`;
  const answer = await ask(question, ["Sign the report"], state.session.account ? "" : "Your full name");
  if (answer) change("POST", "/signature", { basis, name: answer.text }, { revised: false });
});

$("#amend").onclick = once(async () => {
  const answer = await ask("The signed report stands until you sign the one that supersedes it.", ["Begin the amendment"], "Reason");
  if (answer) change("POST", "/amendment", { reason: answer.text });
});

$("#ask").onclick = once(() => change("POST", "/second-read-request", { wanted: state.case.status !== "second read" }));

const secondRead = $("#second-read"), draftKey = () => `${state.id} second read`;
secondRead.oninput = () => sessionStorage.setItem(draftKey(), JSON.stringify(Object.fromEntries(new FormData(secondRead))));
onRender(() => {
  const typed = JSON.parse(sessionStorage.getItem(draftKey())) ?? { conclusion: "", comment: "" };
  for (const [name, value] of Object.entries(typed)) {
    if (secondRead.elements[name].value !== value) secondRead.elements[name].value = value;
  }
});
secondRead.onsubmit = async (event) => {
  event.preventDefault();
  const key = draftKey(), body = Object.fromEntries(new FormData(secondRead));
  if (await change("POST", "/second-read", body, { revised: false })) sessionStorage.removeItem(key);
};

$("#export").onclick = once(() => download(path("/export")).catch(complain));
$("#delete").onclick = once(async () => {
  const { name, details } = state.case, address = path();
  if (!(await ask(`Delete the case of ${whose(name, details.patient)} for good, with its videos and reports?`, ["Delete it"]))) return;
  await call("DELETE", address).then(() => (location.hash = ""), complain);
});
