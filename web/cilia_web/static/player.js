// Replays frames slowly. Only the one on show is decoded.

import { call } from "./api.js";
import { $ } from "./dom.js";

const canvas = $("#stage canvas"), scrub = $("#scrub");
let frames = [], fps = null, path = null, loading = null;
let playing = !matchMedia("(prefers-reduced-motion)").matches, drawnAt = 0;

/** `rate` is the capture's, where it is known. */
export async function play(framesPath, rate) {
  fps = rate;
  if (framesPath === path) return;
  loading?.abort();
  const { signal } = (loading = new AbortController());
  [path, frames, scrub.value] = [framesPath, [], 0];
  canvas.width = 0;
  $("#clock").value = path ? "Loading" : "";
  if (!path) return;
  try {
    frames = [...(await (await call("GET", path, { signal })).formData())];
    scrub.max = frames.length - 1;
    await draw();
  } catch (error) {
    if (!signal.aborted) $("#clock").value = "It cannot be replayed";
  }
}

async function draw() {
  const shown = frames, [number, jpeg] = shown[scrub.value] ?? [];
  if (!jpeg) return;
  const image = await createImageBitmap(jpeg);
  if (shown === frames) {
    Object.assign(canvas, { width: image.width, height: image.height });
    canvas.getContext("2d").drawImage(image, 0, 0);
    $("#clock").value = `Frame ${number}` + (fps ? `, ${(number / fps).toFixed(3)} s` : "");
  }
  image.close();
}

async function tick(now) {
  if (playing && frames.length && now - drawnAt > 1000 / $("#speed").value - 4) {
    drawnAt = now;
    scrub.value = (scrub.valueAsNumber + 1) % frames.length;
    await draw();
  }
  requestAnimationFrame(tick);
}

function setPlaying(value) {
  playing = value;
  $("#play").textContent = playing ? "Pause" : "Play";
}

$("#play").onclick = () => setPlaying(!playing);
scrub.oninput = () => {
  setPlaying(false);
  draw();
};
setPlaying(playing);
requestAnimationFrame(tick);
