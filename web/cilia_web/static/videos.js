// The case's videos: their list, and what a reader can say of the selected one.

import { $, $$, button, fill, html, items, once, terms } from "./dom.js";
import { bind } from "./fields.js";
import { ask } from "./messages.js";
import { change, mayEdit, onRender, render, selectedVideo, state } from "./state.js";
import { showTab } from "./tabs.js";
import { sending } from "./uploading.js";

const STAGES = {
  upload: "sending it on", read: "reading", segment: "finding the cilia", stabilise: "holding the tissue still",
  classify: "measuring the beat", field: "measuring the field",
};

function standing({ id, waiting, result, review }, { progress, videos }) {
  if (waiting) return (videos[progress.video].id === id && STAGES[progress.stage]) || "waiting for its turn";
  if (!result) return "not analysed";
  if (review.use === "excluded") return "excluded";
  return result.view === "top" ? "top view" : result.summary.match(/^Regions: (.*?)\. /)?.[1] ?? "";
}

function videoItem(video, said, editable) {
  const choose = () => {
    state.selected = video.id;
    showTab("edge");
    render();
  };
  const facts = video.frames ? `${video.width}×${video.height}, ${video.frames} frames` : "";
  const problem = video.problem || video.failure, isStalled = !video.waiting && (problem || !video.result);
  const remedy = video.problem
    ? button("link", "Remove", () => remove(video))
    : button("link", "Analyse", () => change("PATCH", `/videos/${video.id}/options`, {}));
  return html("li", { className: video.id === state.selected ? "selected" : "" },
    button("plain", video.name, choose), html("span", {}, said), html("span", { className: "soft" }, facts),
    problem ? html("span", { className: "problem" }, problem) : "",
    isStalled && editable ? remedy : "");
}

onRender((current) => {
  const editable = mayEdit("technician"), video = selectedVideo(), result = video?.result;
  const said = current.videos.map((each) => standing(each, current));
  const listed = current.videos.map(({ id, name, problem, failure, waiting }) => [id, name, problem, failure, waiting]);
  fill($("#videos"), [current.id, listed, said, state.selected, editable], () =>
    current.videos.map((each, index) => videoItem(each, said[index], editable)));
  const unfinished = current.unfinished.filter(({ id }) => !sending.has(id));
  fill($("#unfinished"), [unfinished, editable], () => unfinished.map(({ id, name, files }) =>
    html("li", { className: "problem" }, `${name} is part of an unfinished upload of ${files} files so far, and is not analysed. `,
      editable ? button("link", "Discard", () => change("DELETE", `/uploads/${id}`, undefined, { revised: false })) : "")));
  fill($("#ignored"), current.ignored, () => items(current.ignored.map((line) => `Not analysed: ${line}`)));
  $("#drop").hidden = !editable;
  $("#shared-rate").hidden = current.videos.every((each) => each.fps || each.problem);
  $("#shared-rate input").disabled = $("#options").disabled = !editable;

  $("#edge").classList.toggle("vacant", !video);
  $("#grading").disabled = !(result && mayEdit("reader"));
  const counted = video?.review.counted_hz ? [`By counting beats: ${video.review.counted_hz.toFixed(1)} Hz.`] : [];
  const findings = [video?.problem || video?.failure, ...(result?.findings ?? []), ...counted].filter(Boolean);
  fill($("#findings"), findings, () => findings.map((text) => html("p", {}, text)));
  fill($("#edge-measurements"), [result?.measurements], () => terms(result?.measurements ?? {}));
  if (video?.problem) $("#more").open = true;
  const mayRule = !$("#grading").disabled, isRuled = Boolean(video?.review.use);
  $("#use").hidden = !mayRule || isRuled || !result.found_set_aside;
  $("#exclude").hidden = !mayRule || isRuled;
  $("#withdraw").hidden = !mayRule || !isRuled;
  $("#remove").hidden = !mayEdit(result ? "reader" : "technician");
});

for (const input of $$("[data-grade]")) {
  const name = input.dataset.grade;
  bind(input, name, () => selectedVideo()?.review[name], (value, id) =>
    change("PATCH", `/videos/${id}/review`, { [name]: value === "" ? null : value }), () => state.selected);
}
for (const input of $$("[data-option]")) {
  const name = input.dataset.option;
  bind(input, name, () => state.case.settings.videos[state.selected]?.[name], (value, id) =>
    change("PATCH", `/videos/${id}/options`, { [name]: value || null }), () => state.selected);
}

async function rule(use, question, choice) {
  const { id, name } = selectedVideo(), answer = await ask(question(name), [choice], "Reason");
  if (answer) change("PATCH", `/videos/${id}/review`, { use, reason: answer.text });
}

$("#use").onclick = once(() => rule("used", (name) => `Let ${name} vote, with your labels?`, "Use it"));
$("#exclude").onclick = once(() =>
  rule("excluded", (name) => `Keep ${name} out of the vote? The report will say so.`, "Exclude it"));
$("#withdraw").onclick = once(() => change("PATCH", `/videos/${state.selected}/review`, { use: null, reason: null }));

async function remove({ id, name, result }) {
  const question = `Delete ${name} for good? That cannot be undone, and the report will name it` +
    (result ? " with what was found in it. To keep it out of the vote, exclude it instead." : ".");
  const answer = await ask(question, ["Remove it"], result ? "Reason" : "");
  if (answer) change("DELETE", `/videos/${id}?${new URLSearchParams({ reason: answer.text })}`, undefined, { revised: false });
}

$("#remove").onclick = once(() => remove(selectedVideo()));
