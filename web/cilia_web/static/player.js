// Replays any frame of a recording. Frames are fetched in runs, and only the one on show is decoded.

import { call } from "./api.js";
import { $ } from "./dom.js";

const RUN = 60, MAX_HELD_BYTES = 300e6, RETRY_MS = 1000;
const canvas = $("#stage canvas"), scrub = $("#scrub");
let shown = null, runs = new Map(), loading = new AbortController();
let playing = !matchMedia("(prefers-reduced-motion)").matches, drawnAt = 0, drawing = 0;

export const frame = () => scrub.valueAsNumber;

/** `replay` has `address` (without a range), `first`, `last`, `frames` and `fps`. Null shows nothing. */
export function play(replay) {
  if (JSON.stringify(replay) === JSON.stringify(shown)) return;
  const isSameVideo = replay && shown?.address.split("?")[0] === replay.address.split("?")[0];
  if (replay?.address !== shown?.address) {
    loading.abort();
    [runs, loading] = [new Map(), new AbortController()];
    canvas.width = 0;
    $("#clock").value = replay ? "Loading" : "";
  }
  if (!(shown = replay)) return;
  const at = isSameVideo ? frame() : replay.first;
  Object.assign(scrub, { min: 0, max: replay.last }, { min: replay.first, value: at });
  draw();
}

function runOf(number) {
  const start = number - (number % RUN), own = runs;
  if (!own.has(start)) {
    const run = { bytes: 0 };
    run.frames = call("GET", `${shown.address}&start=${start}&stop=${start + RUN}`, { signal: loading.signal })
      .then((response) => response.formData());
    run.frames.then(
      (frames) => (run.bytes = [...frames.values()].reduce((sum, file) => sum + file.size, 0)),
      () => setTimeout(() => own.delete(start), RETRY_MS));
    own.set(start, run);
    for (const oldest of own.keys()) {
      if ([...own.values()].reduce((sum, { bytes }) => sum + bytes, 0) > MAX_HELD_BYTES) own.delete(oldest);
    }
  }
  return own.get(start).frames;
}

async function draw() {
  const number = frame(), { address, last } = shown, mine = (drawing += 1);
  try {
    const frames = await runOf(number);
    if (shown?.address === address) runOf(Math.min(number + RUN, last));
    const image = await createImageBitmap(frames.get(number));
    if (mine === drawing && shown?.address === address) {
      Object.assign(canvas, { width: image.width, height: image.height });
      canvas.getContext("2d").drawImage(image, 0, 0);
      const time = shown.fps ? `, ${(number / shown.fps).toFixed(3)} s` : "";
      $("#clock").value = `Frame ${number} of ${shown.frames}${time}`;
    }
    image.close();
  } catch (error) {
    if (mine !== drawing || shown?.address !== address) return;
    $("#clock").value = `${error.message} Trying again.`;
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    if (mine === drawing && shown && !playing) draw();
  }
}

function advance(frames) {
  const count = shown.last - shown.first + 1;
  scrub.value = shown.first + ((((frame() - shown.first + frames) % count) + count) % count);
  return draw();
}

async function tick(now) {
  if (playing && shown && now - drawnAt > 1000 / $("#speed").value - 4) {
    drawnAt = now;
    await advance(1);
  }
  requestAnimationFrame(tick);
}

export function setPlaying(value = !playing) {
  playing = value;
  $("#play").textContent = playing ? "Pause" : "Play";
}

export function step(frames) {
  setPlaying(false);
  if (shown) advance(frames);
}

$("#play").onclick = () => setPlaying();
$("#back").onclick = () => step(-1);
$("#forward").onclick = () => step(1);
scrub.oninput = () => step(0);
setPlaying(playing);
requestAnimationFrame(tick);
