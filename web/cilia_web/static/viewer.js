// The selected video: what is replayed, what lies over it, and the reader's own measuring tools.

import { call, download } from "./api.js";
import { $, fill, html, once } from "./dom.js";
import { complain } from "./messages.js";
import { frame, play, setPlaying, step } from "./player.js";
import { change, mayEdit, onRender, path, render, selectedVideo, state } from "./state.js";
import { fit, magnify } from "./zoom.js";

const LAYERS = { mask: "Cilia mask", frequency: "Frequency map", activity: "Activity map" };
const MAX_SPAN = 2000, LOOP_MARGIN = 0.25;
const ruler = $("#ruler");
let shownKey = null, crop = null, marks = [], overlay = "";

/** Shows one region alone, with a margin. */
export function loop({ x, y, width, height }) {
  const video = selectedVideo(), margin = Math.round(LOOP_MARGIN * Math.max(width, height));
  const left = Math.max(0, x - margin), top = Math.max(0, y - margin);
  setCrop([left, top, Math.min(x + width + margin, video.width) - left, Math.min(y + height + margin, video.height) - top]);
  setPlaying(true);
}

function setCrop(box) {
  crop = box;
  closeKymograph();
  fit();
  render();
}

/** In the video's pixels. */
export function point(event, surface) {
  const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(surface.getScreenCTM().inverse());
  const { width, height } = selectedVideo(), within = (value, most) => Math.round(Math.max(0, Math.min(value, most)));
  return { x: within(x, width), y: within(y, height) };
}

function rate(video) {
  return video.result?.fps ?? state.case.settings.videos[video.id].fps ?? video.fps ?? state.case.details.fps;
}

function range({ result, frames }) {
  return result && !$("#all-frames").checked ? [result.first_frame, result.last_frame] : [0, frames - 1];
}

function address(what, more = {}) {
  const { id, result } = selectedVideo(), { channel } = state.case.settings.videos[id];
  const look = { reference: result?.first_frame ?? 11, steady: $("#steady").checked, ...(crop && { box: crop }) };
  // The server needs no channel. It is here so that another one is another address.
  return path(`/videos/${id}/${what}?${new URLSearchParams({ ...look, ...(channel && { channel }), ...more })}`);
}

/** All that is replayed, or of a long recording the frames from this one on. */
function span() {
  const [first, last] = range(selectedVideo()), start = last - first < MAX_SPAN ? first : frame();
  return { start, stop: Math.min(start + MAX_SPAN, last + 1) };
}

function countedHz() {
  const frames = Math.abs(marks[1] - marks[0]), hz = ($("#beats").valueAsNumber * rate(selectedVideo())) / frames;
  return hz > 0 && Number.isFinite(hz) ? hz : null;
}

function mark() {
  marks = [...(marks.length === 1 ? marks : []), frame()];
  render();
}

function closeKymograph() {
  $("#kymograph").hidden = true;
  ruler.classList.remove("drawn");
}

function showLayer({ id, result }) {
  const offered = crop ? [] : result?.layers ?? [], name = offered.includes(overlay) ? overlay : "";
  fill($("#overlay"), offered, () =>
    [html("option", { value: "" }, "No overlay"), ...offered.map((value) => html("option", { value }, LAYERS[value]))]);
  $("#overlay").value = name;
  $("#layer").hidden = !name;
  const source = `api/${path(`/results/${name}-${id}.png?${state.case.basis}`)}`;
  if (name && $("#layer").getAttribute("src") !== source) $("#layer").src = source;
  const [low, high] = result?.frequency_range_hz ?? [];
  const ends = { frequency: [low, `${high} Hz`], activity: ["beats rarely", "always"] }[name];
  $("#legend").hidden = !ends;
  [$("#legend").firstChild.textContent, $("#legend").lastChild.textContent] = ends ?? [];
}

onRender(() => {
  const video = selectedVideo(), key = `${state.id} ${video?.id}`;
  $("#viewer").hidden = !video?.frames;
  $("#empty").hidden = Boolean(video);
  if (key !== shownKey) {
    [shownKey, marks] = [key, []];
    overlay = video?.result?.view === "top" ? "frequency" : overlay;
    return setCrop(null);
  }
  if (!video?.frames) return play(null);
  const [first, last] = range(video), box = crop ?? [0, 0, video.width, video.height];
  $("#name").textContent = video.name;
  $("#summary").textContent = video.result?.summary ?? "";
  $("#stage").style.setProperty("--aspect", box[2] / box[3]);
  ruler.setAttribute("viewBox", box.join(" "));
  $("#boxes").classList.toggle("off", Boolean(crop) || !$("#show-boxes").checked);
  $("#tool [value=regions]").disabled = !(video.result && mayEdit("reader"));
  if ($("#tool").selectedOptions[0].disabled) $("#tool").value = "pan";
  $("#window").dataset.tool = $("#tool").value;
  $("#whole-frame").hidden = !crop;
  showLayer(video);
  play({ address: address("frames", { full_size: true }), first, last, frames: video.frames, fps: rate(video) });

  const hz = countedHz(), next = ["Mark a beat's start, and the same phase so many beats later.", `From frame ${marks[0]}: now mark the end.`];
  $("#counted").value = next[marks.length] ?? (hz ? `Frames ${marks.join(" to ")}: ${hz.toFixed(1)} Hz` : "That needs two frames, and the capture rate.");
  $("#keep-count").hidden = !(hz && mayEdit("reader"));
});

ruler.onpointerdown = (down) => {
  const from = point(down, ruler);
  const drawTo = (event) => {
    const to = point(event, ruler), ends = { x1: from.x, y1: from.y, x2: to.x, y2: to.y };
    for (const [name, value] of Object.entries(ends)) ruler.firstChild.setAttribute(name, value);
    ruler.classList.add("drawn");
    return Object.values(ends);
  };
  ruler.setPointerCapture(down.pointerId);
  ruler.onpointermove = drawTo;
  ruler.onpointerup = (up) => {
    ruler.onpointermove = ruler.onpointerup = null;
    showKymograph(drawTo(up)).catch(complain);
  };
};

async function showKymograph(line) {
  const key = shownKey, { start, stop } = span(), fps = rate(selectedVideo()), image = $("#kymograph img");
  const picture = await (await call("GET", address("kymograph", { line, start, stop }))).blob();
  if (key !== shownKey) return;
  URL.revokeObjectURL(image.src);
  image.src = URL.createObjectURL(picture);
  $("#kymograph span").textContent =
    `Kymograph along the line, in frames ${start} to ${stop - 1}` + (fps ? ` (${((stop - start) / fps).toFixed(2)} s).` : ".");
  $("#kymograph").hidden = false;
}

const fullScreen = () => (document.fullscreenElement ? document.exitFullscreen() : $("#viewer").requestFullscreen());

document.addEventListener("keydown", (event) => {
  const stride = event.shiftKey ? 10 : 1, { target } = event;
  const act = {
    ArrowLeft: () => step(-stride), ArrowRight: () => step(stride), " ": setPlaying, m: mark, f: fullScreen,
    "+": () => magnify(1), "-": () => magnify(-1), 0: fit, b: () => $("#show-boxes").click(),
  }[event.key];
  const isTaken = target.matches("input:not([type=checkbox]), select, textarea, dialog *") ||
    (event.key === " " && target.matches("button, summary, input"));
  if (!act || isTaken || event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
  if (!$("#viewer").checkVisibility()) return;
  event.preventDefault();
  act();
});

for (const id of ["steady", "all-frames", "show-boxes", "tool", "beats"]) $(`#${id}`).oninput = render;
$("#overlay").onchange = () => {
  overlay = $("#overlay").value;
  render();
};
$("#contrast").oninput = $("#brightness").oninput = () =>
  ($("#stage canvas").style.filter = `brightness(${$("#brightness").value}) contrast(${$("#contrast").value})`);
$("#layer").onerror = () => $("#layer").removeAttribute("src"); // so that it is asked for again
$("#full-screen").onclick = fullScreen;
$("#whole-frame").onclick = () => setCrop(null);
$("#kymograph button").onclick = closeKymograph;
$("#mark").onclick = mark;
$("#keep-count").onclick = once(() => change("PATCH", `/videos/${state.selected}/review`, { counted_hz: countedHz() }));
$("#clip").onclick = once(() => download(address("clip", { ...span(), replay_fps: $("#speed").value })).catch(complain));
