// Magnifies the video within its window, and moves it there.

import { $ } from "./dom.js";

const MAX_ZOOM = 16, STEP = 1.4;
const frame = $("#window"), stage = $("#stage");
let zoom = 1, x = 0, y = 0;

function place() {
  const slack = (size, room) => Math.max(0, (zoom * size - room) / 2);
  const within = (value, most) => Math.max(-most, Math.min(value, most));
  x = within(x, slack(stage.offsetWidth, frame.clientWidth));
  y = within(y, slack(stage.offsetHeight, frame.clientHeight));
  stage.style.transform = `translate(${x}px, ${y}px) scale(${zoom})`;
  stage.style.setProperty("--zoom", zoom);
}

/** The point (`atX`, `atY`) from the window's centre stays where it is. */
export function magnify(steps, atX = 0, atY = 0) {
  const factor = Math.max(1, Math.min(zoom * STEP ** steps, MAX_ZOOM)) / zoom;
  [zoom, x, y] = [zoom * factor, atX + (x - atX) * factor, atY + (y - atY) * factor];
  place();
}

export const fit = () => magnify(-Infinity);

frame.addEventListener("wheel", (event) => {
  event.preventDefault();
  const { left, top, width, height } = frame.getBoundingClientRect();
  magnify(-Math.sign(event.deltaY) / 2, event.x - left - width / 2, event.y - top - height / 2);
}, { passive: false });

frame.onpointerdown = (down) => {
  if (down.button || $("#tool").value !== "pan") return;
  const [fromX, fromY] = [x, y];
  frame.setPointerCapture(down.pointerId);
  frame.onpointermove = (event) => {
    [x, y] = [fromX + event.x - down.x, fromY + event.y - down.y];
    place();
  };
  frame.onlostpointercapture = () => (frame.onpointermove = null);
};
$("#zoom-in").onclick = () => magnify(1);
$("#zoom-out").onclick = () => magnify(-1);
