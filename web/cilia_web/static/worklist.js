// The list of cases, and one patient's samples side by side.

import { json } from "./api.js";
import { $, fill, html, localTime } from "./dom.js";
import { complain } from "./messages.js";
import { whose } from "./sample.js";

const PAGE = 50, POLL_MS = 5000;
let offset = 0, asked = 0, timer, withdrawComplaint;

const link = ({ id }, text) => html("a", { href: `#case/${id}` }, text);
const verdict = (word) => html("td", { tone: word }, word);
const cell = (content) => html("td", {}, content);

export async function showWorklist() {
  clearTimeout(timer);
  if ($("#worklist").hidden) return;
  const mine = (asked += 1), status = $("#status").value;
  const query = new URLSearchParams({ search: $("#search").value, limit: PAGE + 1, offset, ...(status && { status }) });
  timer = setTimeout(showWorklist, POLL_MS);
  const entries = await json("GET", `cases?${query}`).catch((error) => void (withdrawComplaint = complain(error)));
  if (!entries || mine !== asked) return;
  withdrawComplaint?.();
  fill($("#worklist tbody"), entries, () => entries.slice(0, PAGE).map((entry) => html("tr", {},
    cell(link(entry, whose(entry.name, entry.patient))), cell(entry.birth_date), cell(entry.sample), cell(entry.accession),
    cell(localTime(entry.created_at)), verdict(entry.verdict), verdict(entry.conclusion),
    cell(html("span", { className: "chip" }, entry.status)))));
  $("#no-cases").hidden = entries.length > 0;
  $("#newer").hidden = !offset;
  $("#older").hidden = entries.length <= PAGE;
}

export async function showSamples(caseId) {
  $("#samples table").replaceChildren($("#samples h2").textContent = "");
  const samples = await json("GET", `cases/${caseId}/samples`);
  const row = (name, cells) => html("tr", {}, html("th", {}, name), ...cells);
  const of = (name, value, make = cell) => row(name, samples.map((sample) => make(value(sample) ?? "")));
  const measures = new Set(samples.flatMap((sample) => Object.keys(sample.measurements)));
  const differ = ["name", "birth_date"].some((key) => new Set(samples.map((sample) => sample[key]).filter(Boolean)).size > 1);
  $("#samples h2").replaceChildren(`Samples with the ID ${samples[0]?.patient ?? ""}`,
    differ ? html("p", { className: "problem" }, "Their names or birth dates differ. They may not be one patient's.") : "");
  $("#samples table").replaceChildren(
    of("Received", (sample) => link(sample, localTime(sample.created_at))),
    of("Name", (sample) => sample.name), of("Born", (sample) => sample.birth_date),
    of("Sample", (sample) => sample.sample), of("Collected", (sample) => sample.collected_on),
    of("Status", (sample) => sample.status),
    of("Reader's conclusion", (sample) => sample.conclusion, verdict), of("Machine's verdict", (sample) => sample.verdict, verdict),
    ...[...measures].map((name) => of(name, (sample) => sample.measurements[name])));
}

function turnTo(first) {
  offset = first;
  showWorklist();
}

$("#search").oninput = $("#status").onchange = () => turnTo(0);
$("#newer").onclick = () => turnTo(offset - PAGE);
$("#older").onclick = () => turnTo(offset + PAGE);
