// Whose case it is and how it stands, which is always on show, and the details of its sample.

import { json } from "./api.js";
import { $, $$, fill, html, once, terms } from "./dom.js";
import { bind } from "./fields.js";
import { ask, complain } from "./messages.js";
import { change, mayEdit, onRender, state } from "./state.js";

const MAY_BE_EMPTY = ["patient", "issuer", "name", "sex", "accession", "specimen"];

export const whose = (name, patient) => [name, patient].filter(Boolean).join(" · ") || "No patient ID";

/** With `details`, if any are given. It becomes the open one. */
export async function newCase(details) {
  const { id, revision } = await json("POST", "cases");
  if (details) await json("PATCH", `cases/${id}/details`, { body: { ...details, revision } });
  location.hash = `case/${id}`;
  return id;
}

async function saveDetail(name, value) {
  const { details, videos } = state.case;
  if (name === "patient" && details.patient && value.trim() !== details.patient && videos.length) {
    const correct = "Correct the ID", question = `This case holds videos of ${details.patient}. Is “${value}” a correction, or another patient?`;
    const answer = await ask(question, ["Begin a new case", correct]);
    if (answer && answer.choice !== correct) await newCase({ patient: value.trim() }).catch(complain);
    if (answer?.choice !== correct) return true;
  }
  if (name === "name") value = value.replace(/\s*,\s*/, "^");
  if (name === "patient") value = value.trim();
  return change("PATCH", "/details", { [name]: value === "" && !MAY_BE_EMPTY.includes(name) ? null : value });
}

for (const input of $$("[data-detail]")) {
  const name = input.dataset.detail;
  const stored = () => (name === "name" ? state.case.details.name.replace("^", ", ") : state.case.details[name]);
  bind(input, name, stored, (value) => saveDetail(name, value));
}

onRender(({ id, name, details, reading, status, blind, error, state: progress, videos }) => {
  $("#whose").textContent = whose(name, details.patient);
  const about = [details.birth_date && `born ${details.birth_date}`, details.specimen, details.repeat && "repeat", details.sample];
  $("#about").textContent = about.filter(Boolean).join(", ");
  Object.assign($("#all-samples"), { href: `#samples/${id}`, hidden: !details.patient });
  $("#case-status").textContent = status;
  const isPartial = progress !== "done" && videos.length > 0;
  const lines = blind ? ["A blind second read is awaited. Results are hidden until then."] : reading.advice;
  const warning = error || (isPartial && "Not every video is analysed yet.");
  fill($("#advice"), [lines, warning], () => [warning ? html("span", { className: "problem" }, `${warning} `) : "", lines.join(" ")]);
  fill($("#verdicts"), [reading?.verdicts], () => terms(reading?.verdicts ?? {}));
  $("#verdicts").classList.toggle("partial", isPartial);
  Object.assign($("#undo"), { hidden: !mayEdit("reader"), disabled: !reading?.undo, title: reading?.undo ?? "" });
  $("#sample").disabled = !mayEdit("technician");
});

$("#undo").onclick = once(() => change("POST", "/undo", {}));
