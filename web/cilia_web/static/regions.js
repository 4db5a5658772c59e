// Shows a video's regions, and lets a reader label, draw, move, resize and reject them.

import { $, button, fill, html, once, svg } from "./dom.js";
import { complain } from "./messages.js";
import { change, mayEdit, onRender, render, selectedVideo, state } from "./state.js";
import { loop, point } from "./viewer.js";

const MAX_REGIONS = 12, MIN_SIDE = 8, KEY_PAUSE_MS = 500;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const boxes = $("#boxes");
/** The regions of one video while they are being moved or saved, and the saved ones that they began as. */
let edit = null, keyTimer;

const clamp = (value, low, high) => Math.round(Math.max(low, Math.min(value, high)));
const place = ({ x, y, width, height }) => ({ x, y, width, height });
const isAt = (one, other) => JSON.stringify(place(one)) === JSON.stringify(place(other));
const chosen = (id) => state.case.settings.videos[id]?.regions;

/** Each with its results, once it has any. */
function regions() {
  const video = selectedVideo(), analysed = video?.result?.regions ?? [];
  const listed = edit?.video === video?.id && edit ? edit.regions : chosen(video?.id) ?? analysed;
  return listed.map((region) => ({ ...analysed.find((other) => isAt(other, region)), ...place(region), origin: region.origin }));
}

/** The nearest box that the gateway accepts. */
function fitted({ x, y, width, height, origin = null }) {
  const video = selectedVideo();
  width = clamp(width, MIN_SIDE, video.width);
  height = clamp(height, MIN_SIDE, video.height);
  return { x: clamp(x, 0, video.width - width), y: clamp(y, 0, video.height - height), width, height, origin };
}

const moved = (box, dx, dy) => fitted({ ...box, x: box.x + dx, y: box.y + dy });
const resized = (box, dx, dy) => fitted({
  ...box,
  width: Math.min(box.width + dx, selectedVideo().width - box.x),
  height: Math.min(box.height + dy, selectedVideo().height - box.y),
});

function propose(list) {
  const over = edit?.video === state.selected ? edit.over : JSON.stringify(chosen(state.selected));
  edit = { case: state.id, video: state.selected, regions: list.map(fitted), over };
  render();
}

async function save() {
  const own = edit;
  if (own?.case !== state.id) return void (edit = null);
  if (own.over === JSON.stringify(chosen(own.video))) {
    await change("PATCH", `/videos/${own.video}/review`, { regions: own.regions });
  } else complain(new Error("These regions were just changed elsewhere, so yours were not saved."));
  if (edit === own) edit = null;
  else if (edit?.video === own.video) edit.over = JSON.stringify(chosen(own.video));
  render();
}

function reject(index) {
  if (edit) return;
  if (regions().length === 1) return complain(new Error("A video needs a region. Exclude the video instead."));
  propose(regions().toSpliced(index, 1));
  save();
}

function item(region, index, editable) {
  const { label, measurements = {}, machine_label: machine } = region;
  const facts = [measurements["Beat frequency"], measurements.Pattern, machine && machine !== label && `the machine said ${machine}`];
  const labels = html("select", { ariaLabel: `Label of region ${index + 1}`, disabled: !editable || !label },
    ...(label ? ["normal", "abnormal", "uncertain"] : [label === "" ? "hidden" : "analysing"]).map((word) =>
      html("option", { selected: word === label }, word)));
  labels.onchange = async () => {
    const isMachines = labels.value === machine && !selectedVideo().review.label;
    const body = { region: { ...place(region), label: isMachines ? null : labels.value } };
    if (!(await change("PATCH", `/videos/${state.selected}/review`, body))) labels.value = label;
  };
  return html("li", { tone: label ?? "" }, html("b", {}, index + 1), labels,
    button("link", "Loop", () => loop(region)), editable ? button("link", "Reject", () => reject(index)) : "",
    html("span", { className: "soft" }, facts.filter(Boolean).join(", ")));
}

onRender(() => {
  const video = selectedVideo(), list = regions(), editable = Boolean(video?.result) && mayEdit("reader");
  const unit = Math.max(video?.width ?? 0, video?.height ?? 0) / 100, focused = document.activeElement.dataset.index;
  boxes.setAttribute("viewBox", `0 0 ${video?.width ?? 0} ${video?.height ?? 0}`);
  fill(boxes, [unit, list], () => [
    ...list.map(({ x, y, width, height, label }, index) =>
      svg("g", { "data-index": index, "data-tone": label ?? "", tabindex: 0, "aria-label": `Region ${index + 1}` },
        svg("rect", { x, y, width, height }),
        svg("circle", { cx: x + width, cy: y + height, r: 0.8 * unit }))),
    // The numbers come last, so that no neighbour's outline is drawn across one.
    ...list.map(({ x, y, label }, index) =>
      svg("text", { "data-tone": label ?? "", x: x + unit, y: y + 2.6 * unit, "font-size": 2.4 * unit }, index + 1)),
  ]);
  boxes.children[focused]?.focus();
  fill($("#regions"), [list, editable], () => list.map((region, index) => item(region, index, editable)));
  $("#region-actions").hidden = !editable;
  $("#add-region").disabled = list.length >= MAX_REGIONS;
  $("#restore").disabled = !chosen(video?.id);
});

boxes.onpointerdown = (down) => {
  const before = regions(), from = point(down, boxes);
  const index = Number(down.target.closest("g")?.dataset.index ?? before.length);
  if (down.button || index >= MAX_REGIONS) return;
  const drag = down.target.tagName === "circle" ? resized : moved;
  let isDragged = false;
  boxes.setPointerCapture(down.pointerId);
  boxes.onpointermove = (event) => {
    if (!(isDragged ||= Math.hypot(event.x - down.x, event.y - down.y) >= 4)) return;
    const to = point(event, boxes), dx = to.x - from.x, dy = to.y - from.y;
    const drawn = { x: Math.min(from.x, to.x), y: Math.min(from.y, to.y), width: Math.abs(dx), height: Math.abs(dy) };
    propose(before.toSpliced(index, 1, before[index] ? drag(before[index], dx, dy) : drawn));
  };
  boxes.onlostpointercapture = () => {
    boxes.onpointermove = null;
    if (isDragged) save();
    boxes.children[index]?.focus();
  };
};

boxes.onkeydown = (event) => {
  const index = Number(event.target.dataset.index), arrow = ARROWS[event.key], list = regions();
  if ($("#tool").value !== "regions" || !list[index]) return;
  if (["Delete", "Backspace"].includes(event.key) && !event.repeat) reject(index);
  if (!arrow) return;
  event.preventDefault();
  const { width, height } = selectedVideo(), stride = Math.ceil(Math.max(width, height) / 200);
  propose(list.with(index, (event.shiftKey ? resized : moved)(list[index], stride * arrow[0], stride * arrow[1])));
  clearTimeout(keyTimer);
  keyTimer = setTimeout(save, KEY_PAUSE_MS);
};

$("#add-region").onclick = once(() => {
  const { width, height } = selectedVideo();
  $("#tool").value = "regions";
  propose([...regions(), { x: 0.4 * width, y: 0.4 * height, width: width / 5, height: height / 5 }]);
  boxes.children[regions().length - 1].focus();
  save();
});
$("#restore").onclick = once(() => change("PATCH", `/videos/${state.selected}/review`, { regions: null }));
