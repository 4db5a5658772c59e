// Sends files in groups that each make whole videos, so that the first is analysed while the rest go.

import { call, send } from "./api.js";
import { $ } from "./dom.js";
import { complain } from "./messages.js";
import { refresh, state } from "./state.js";

const FRAME = /\.(png|tiff?|bmp|jpe?g|pgm)$/i, HEADER = /\.(chd|cihx?|index)$/i;
/** The uploads that this tab is sending. */
export const sending = new Set();
let turn = Promise.resolve();

/** Files as [name, File]. Frames of one folder stay together, and so does a movie with its header. */
function grouped(files) {
  const folder = (name) => name.slice(0, name.lastIndexOf("/") + 1);
  const stem = (name) => name.replace(/\.[^./]*$/, "");
  const movies = new Set(files.filter(([name]) => !FRAME.test(name) && !HEADER.test(name)).map(([name]) => stem(name)));
  const withFrames = new Set(files.filter(([name]) => FRAME.test(name)).map(([name]) => folder(name)));
  return Map.groupBy(files, ([name]) =>
    (withFrames.has(folder(name)) && folder(name)) || (movies.has(stem(name)) && !FRAME.test(name) ? stem(name) : folder(name))).values();
}

/** Each of `batches` was picked or dropped by itself, and is never mixed with another. */
export function upload(caseId, batches) {
  turn = turn.then(async () => {
    const total = batches.flat().reduce((sum, [, file]) => sum + file.size, 0) || 1;
    let sent = 0;
    for (const files of batches.flatMap((batch) => [...grouped(batch)])) {
      await sendGroup(caseId, files, (name, bytes) => showProgress(caseId, name, (sent + bytes) / total));
      sent += files.reduce((sum, [, file]) => sum + file.size, 0);
      if (state.id === caseId) await refresh();
    }
    $("#progress").hidden = true;
  });
}

async function sendGroup(caseId, files, onProgress) {
  const id = crypto.getRandomValues(new Uint32Array(3)).join("-"), whole = `cases/${caseId}/uploads/${id}`;
  let sent = 0;
  sending.add(id);
  try {
    for (const [name, file] of files) {
      const address = `cases/${caseId}/files?${new URLSearchParams({ name, upload: id })}`;
      await send(address, file, (bytes) => onProgress(name, sent + bytes));
      sent += file.size;
    }
    await call("POST", whole, { body: { files: files.length } });
  } catch (error) {
    const what = files.length > 1 ? `${files[0][0]} and the ${files.length - 1} files with it were` : `${files[0][0]} was`;
    complain(Object.assign(new Error(`${what} not added. ${error.message}`), { status: error.status }));
    await call("DELETE", whole).catch(() => {}); // what stays is listed as unfinished
  }
  sending.delete(id);
}

function showProgress(caseId, name, share) {
  $("#progress").hidden = state.id !== caseId;
  $("#progress progress").value = share;
  $("#progress span").textContent = `Sending ${name}`;
}

window.addEventListener("beforeunload", (event) => sending.size && event.preventDefault());
