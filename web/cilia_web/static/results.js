// Shows the verdict, and what lies over and under a video.

import { $, html } from "./dom.js";

const MAIN_DOWNLOADS = { "report.pdf": "PDF", "report.html": "HTML", "report.json": "JSON" };

export function showResult(result, base) {
  $("#result").hidden = !result;
  $("#notes").textContent = result?.notes.join(" ") ?? "";
  if (!result) return;
  $("#result").dataset.tone = $("#verdict").textContent = result.verdict;
  $("#reasons").replaceChildren(...result.reasons.map((reason) => html("li", {}, reason)));
  $("#measurements").replaceChildren(...Object.entries(result.measurements).map(([name, value]) =>
    html("div", {}, html("dt", {}, name), html("dd", {}, value))));

  const link = (name, text, className = "") =>
    html("a", { href: `${base}/${name}`, download: name, className }, text);
  const others = result.downloads.filter((name) => !(name in MAIN_DOWNLOADS));
  $("#downloads").replaceChildren(
    ...Object.entries(MAIN_DOWNLOADS).map(([name, text]) => link(name, `Download ${text}`, "button")),
    html("details", {}, html("summary", {}, "More"), ...others.map((name) => link(name, name))));
}

/** `version` changes with each analysis, so that the browser asks for the layers again. */
export function showVideoResult({ id, name, result }, base, version) {
  const span = result?.frequency_range_hz;
  $("#name").textContent = name;
  $("#summary").textContent = result?.summary ?? "";
  $("#findings").replaceChildren(...(result?.findings ?? []).map((text) => html("p", {}, text)));
  $("#layers").hidden = !result;
  $("#show-frequency").disabled = !span;
  for (const [layer, exists] of [["mask", result], ["frequency", span]]) {
    const image = $(`#${layer}`), address = `${base}/${layer}-${id}.png?${version}`;
    image.hidden = !(exists && $(`#show-${layer}`).checked);
    if (!image.hidden && image.getAttribute("src") !== address) image.src = address;
  }
  $("#legend").hidden = $("#frequency").hidden;
  $("#legend").firstChild.textContent = span?.[0];
  $("#legend").lastChild.textContent = `${span?.[1]} Hz`;
}
