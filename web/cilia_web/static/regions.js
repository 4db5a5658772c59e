// Shows a video's regions, and lets the user draw, move, resize and reject them.

import { $, button, html, svg } from "./dom.js";

const MAX_REGIONS = 12, MIN_SIDE = 8;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const boxes = $("#boxes");
let video, regions, onChange;

/** `changed` gets the new list after each edit. An edited region loses its results. */
export function showRegions(ofVideo, list, changed) {
  [video, regions, onChange] = [ofVideo, list, changed];
  boxes.setAttribute("viewBox", `0 0 ${video.width} ${video.height}`);
  render();
}

const clamp = (value, low, high) => Math.round(Math.max(low, Math.min(value, high)));

/** The nearest box that the gateway accepts. */
export function fitted({ x, y, width, height, origin = null }, frame = video) {
  width = clamp(width, MIN_SIDE, frame.width);
  height = clamp(height, MIN_SIDE, frame.height);
  x = clamp(x, 0, frame.width - width);
  y = clamp(y, 0, frame.height - height);
  return { x, y, width, height, origin };
}

const moved = (box, dx, dy) => fitted({ ...box, x: box.x + dx, y: box.y + dy });
const resized = (box, dx, dy) => fitted({
  ...box,
  width: Math.min(box.width + dx, video.width - box.x),
  height: Math.min(box.height + dy, video.height - box.y),
});
const reject = (index) => onChange(regions.toSpliced(index, 1));

function render() {
  const unit = Math.max(video.width, video.height) / 100;
  boxes.replaceChildren(...regions.map(({ x, y, width, height, label }, index) =>
    svg("g", { "data-index": index, "data-tone": label ?? "", tabindex: 0, "aria-label": `Region ${index + 1}` },
      svg("rect", { x, y, width, height }),
      svg("text", { x: x + unit / 2, y: y + 2.4 * unit, "font-size": 2.4 * unit }, index + 1),
      svg("circle", { cx: x + width, cy: y + height, r: 0.8 * unit }))));
  $("#regions").replaceChildren(...regions.map(({ label, measurements = {} }, index) => {
    const facts = [measurements["Beat frequency"], measurements["Stroke amplitude"]].filter(Boolean);
    const item = html("li", {}, `Region ${index + 1}: ${label ?? "not analysed yet"}`,
      button("link", "Reject", () => reject(index)),
      html("span", { className: "soft" }, facts.join(", ")));
    item.dataset.tone = label ?? "";
    return item;
  }));
  $("#add").disabled = regions.length >= MAX_REGIONS;
}

function point({ clientX, clientY }) {
  const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(boxes.getScreenCTM().inverse());
  return { x: clamp(x, 0, video.width), y: clamp(y, 0, video.height) };
}

boxes.onpointerdown = (down) => {
  const before = regions, from = point(down);
  const index = Number(down.target.closest("g")?.dataset.index ?? before.length);
  if (down.button || $("#editing").disabled || index >= MAX_REGIONS) return;
  const drag = down.target.tagName === "circle" ? resized : moved;
  boxes.setPointerCapture(down.pointerId);
  boxes.onpointermove = (event) => {
    if (regions === before && Math.hypot(event.x - down.x, event.y - down.y) < 4) return; // a click
    const to = point(event), dx = to.x - from.x, dy = to.y - from.y;
    const box = before[index] ? drag(before[index], dx, dy) : fitted({
      x: Math.min(from.x, to.x), y: Math.min(from.y, to.y), width: Math.abs(dx), height: Math.abs(dy),
    });
    regions = before.toSpliced(index, 1, box);
    render();
  };
  boxes.onlostpointercapture = () => {
    boxes.onpointermove = null;
    if (regions !== before) onChange(regions);
    boxes.children[index]?.focus();
  };
};

boxes.onkeydown = (event) => {
  const index = Number(event.target.dataset.index), arrow = ARROWS[event.key];
  if ($("#editing").disabled || !regions[index]) return;
  if (event.key === "Delete" || event.key === "Backspace") reject(index);
  if (!arrow) return;
  event.preventDefault();
  const step = Math.ceil(Math.max(video.width, video.height) / 200), change = event.shiftKey ? resized : moved;
  onChange(regions.with(index, change(regions[index], step * arrow[0], step * arrow[1])));
  boxes.children[index].focus();
};

$("#add").onclick = () => {
  const { width, height } = video;
  onChange([...regions, fitted({ x: 0.4 * width, y: 0.4 * height, width: width / 5, height: height / 5 })]);
  boxes.lastChild.focus();
};
