// The page's state, and what each of the user's actions does to it.

import { call, json, upload } from "./api.js";
import { $, button, html } from "./dom.js";
import { onFiles } from "./dropping.js";
import { play } from "./player.js";
import { fitted, showRegions } from "./regions.js";
import { showResult, showVideoResult } from "./results.js";

const STAGES = {
  wait: "waiting for its turn", upload: "sending it on", read: "reading", segment: "finding the cilia",
  stabilise: "holding the tissue still", classify: "measuring the beat",
};
const form = $("#settings"), fields = form.elements;

let current = null; // the case, as the server last described it
let drafts = {}; // by video: the fps and regions that the next analysis will get
let selected = null, stale = false, busy = false, version = 0, turn = Promise.resolve();

const path = (rest = "") => `cases/${current.id}${rest}`;
const draft = (video) => (drafts[video.id] ??= { fps: null, regions: null });
const number = (input) => (input.value === "" ? null : input.valueAsNumber);

/** Runs each action after those before it, and shows what goes wrong. */
function act(action) {
  $("#error").hidden = true;
  turn = turn.then(() => attempt(action));
}

async function attempt(action) {
  busy = true;
  render();
  try {
    await action();
  } catch (error) {
    Object.assign($("#error"), { textContent: error.message, hidden: false });
    if (current && [401, 404].includes(error.status)) reset();
  }
  busy = false;
  $("#progress").hidden = true;
  render();
}

function showProgress(text, share) {
  $("#progress").hidden = false;
  $("#progress progress").value = share;
  $("#progress span").textContent = text;
}

function reset() {
  [current, drafts, selected, stale] = [null, {}, null, false];
  sessionStorage.clear();
  form.reset();
}

function changed() {
  stale = true;
  render();
}

async function add(files) {
  current ??= await json("POST", "cases");
  sessionStorage.case = current.id;
  const total = files.reduce((sum, [, file]) => sum + file.size, 0) || 1;
  let sent = 0, firstRefusal = null;
  for (const [name, file] of files) {
    const show = (bytes) => showProgress(`Uploading ${name}`, (sent + bytes) / total);
    await upload(current.id, name, file, show).catch((refusal) => {
      firstRefusal ??= new Error(`${name} was not added. ${refusal.message}`);
    });
    sent += file.size;
  }
  current = await json("GET", path());
  if (firstRefusal) throw firstRefusal;
  if (!current.videos.length) throw new Error("These files hold no videos or frames.");
}

async function remove(video) {
  await call("DELETE", path(`/videos/${video.id}`));
  current = await json("GET", path());
}

async function analyse() {
  const videos = {}, range = [number(fields.low), number(fields.high)];
  for (const video of current.videos) {
    const { fps, regions } = draft(video);
    if (regions?.length === 0) {
      throw new Error(`${video.name} has no region left. Draw one, let Cilia choose, or remove the video.`);
    }
    const boxes = regions?.map((region) => fitted(region, video));
    videos[video.id] = { fps, regions: boxes, pixel_size_um: number(fields.pixel) };
  }
  if ((range[0] === null) !== (range[1] === null)) throw new Error("Give both ends of the normal range.");
  const body = {
    patient: fields.patient.value.trim(),
    pseudonymised: fields.pseudonymised.checked,
    temperature_c: number(fields.temperature),
    sample: fields.sample.value || null,
    normal_range_hz: range[0] === null ? null : range,
    videos,
  };
  await finish(await json("POST", path("/analysis"), { body }));
}

/** Follows an analysis to its end. What is on show stays until then, marked as out of date. */
async function finish(latest) {
  while (latest.state === "running") {
    const { video, videos, stage } = latest.progress, steps = Object.keys(STAGES);
    const share = (video + steps.indexOf(stage) / steps.length) / videos;
    showProgress(`Video ${video + 1} of ${videos}: ${STAGES[stage]}`, share);
    await new Promise((resolve) => setTimeout(resolve, 100));
    latest = await json("GET", `cases/${latest.id}`);
  }
  [current, stale] = [latest, false];
  version += 1;
  for (const video of current.videos) {
    if (draft(video).regions && video.result?.regions.length) draft(video).regions = video.result.regions;
  }
  if (current.error) throw new Error(current.error);
}

/** Picks up after the page was loaded again. */
async function resume(id) {
  const latest = await json("GET", `cases/${id}`).catch((refusal) => {
    sessionStorage.clear();
    throw refusal;
  });
  const { patient, temperature_c, sample, normal_range_hz, videos } = latest.settings;
  const [low, high] = normal_range_hz ?? [], pixel = Object.values(videos)[0]?.pixel_size_um;
  const values = { patient, temperature: temperature_c, sample, low, high, pixel };
  for (const [name, value] of Object.entries(values)) fields[name].value = value ?? "";
  fields.pseudonymised.checked = latest.settings.pseudonymised;
  drafts = structuredClone(videos);
  await finish(latest);
}

async function signIn(token) {
  try {
    await call("POST", "session", { headers: token ? { Authorization: `Bearer ${token}` } : {} });
  } catch (refusal) {
    $("#login").hidden = refusal.status !== 401;
    if (token || refusal.status !== 401) throw refusal;
    return;
  }
  $("#login").hidden = true;
  $("main").hidden = false;
  if (sessionStorage.case) await resume(sessionStorage.case);
}

function videoItem(video) {
  const choose = () => {
    selected = video.id;
    render();
  };
  const item = html("li", { className: video.id === selected ? "selected" : "" },
    button("plain", video.name, choose), button("link", "Remove", () => act(() => remove(video))));
  if (video.problem) {
    item.append(html("span", { className: "problem" }, video.problem));
    return item;
  }
  const facts = [`${video.width}×${video.height}`, `${video.frames} frames`];
  if (video.fps) facts.push(`${+video.fps.toFixed(2)} fps`);
  if (video.result?.set_aside) facts.push("set aside");
  item.append(html("span", { className: "soft" }, facts.join(", ")));
  if (!video.fps || ["container", "requested interval"].includes(video.fps_source) || video.fps <= 60) {
    const input = html("input", { type: "number", step: "any", min: 1, required: !video.fps });
    input.value = draft(video).fps ?? "";
    input.oninput = () => (draft(video).fps = number(input));
    const question = video.fps ? "The camera's fps, if another" : "At how many fps was it filmed?";
    item.append(html("label", { className: "soft" }, question, input));
  }
  return item;
}

function renderVideo(video) {
  const { result } = video, base = `api/${path("/results")}`;
  const range = result ? `?start=${result.first_frame}&stop=${result.last_frame + 1}` : "";
  const whole = result && result.last_frame - result.first_frame === video.frames - 1 && video.frames <= 700;
  $("#stage").style.setProperty("--aspect", video.width / video.height);
  play(path(`/videos/${video.id}/frames${whole ? "" : range}`), result?.fps ?? video.fps);
  showVideoResult(video, base, version);
  showRegions(video, draft(video).regions ?? result?.regions ?? [], (regions) => {
    draft(video).regions = regions;
    changed();
  });
  $("#restore").disabled = !draft(video).regions;
  $("#restore").onclick = () => {
    draft(video).regions = null;
    form.requestSubmit();
  };
}

function render() {
  const videos = current?.videos ?? [], readable = videos.filter((video) => !video.problem);
  const shown = readable.find((video) => video.id === selected) ?? readable[0];
  selected = shown?.id;
  $("#videos").replaceChildren(...videos.map(videoItem));
  $("#inputs").disabled = $("#editing").disabled = $("#forget").disabled = busy;
  $("#analyse").disabled = !videos.length || readable.length < videos.length;
  $("#analyse").textContent = current?.result ? "Analyse again" : "Analyse";
  $("#forget").hidden = !current;
  $("#expiry").textContent = current
    ? `Uploads are deleted after ${Math.ceil(current.expires_after_s / 60)} minutes without use.` : "";
  $("#empty").hidden = Boolean(shown);
  $("#viewer").hidden = !shown;
  $("#result").classList.toggle("stale", stale);
  showResult(current?.result, current && `api/${path("/results")}`);
  if (shown) renderVideo(shown);
  else play(null);
}

onFiles((files) => act(async () => add(await files)));
form.oninput = () => $("#result").classList.toggle("stale", (stale = true));
form.onsubmit = (event) => {
  event.preventDefault();
  stale = true;
  act(analyse);
};
$("#show-mask").onchange = $("#show-frequency").onchange = render;
$("#forget").onclick = () => act(async () => {
  await call("DELETE", path());
  reset();
});
$("#login").onsubmit = (event) => {
  event.preventDefault();
  act(() => signIn(event.target.elements.token.value.trim()));
};
act(signIn);
