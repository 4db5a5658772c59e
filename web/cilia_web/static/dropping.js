// Files from the pickers or a drop, as [name, File], with their folders in the name.
// They come in batches: each dropped folder is one, since two may have the same name.

import { $ } from "./dom.js";

export function onFiles(handle) {
  for (const input of [$("#files"), $("#folder")]) {
    input.onchange = () => {
      handle(Promise.resolve([[...input.files].map((f) => [f.webkitRelativePath || f.name, f])]));
      input.value = "";
    };
  }
  // On the whole page, or a drop that misses would open the video in its place.
  document.ondragover = document.ondragleave = (event) => {
    event.preventDefault();
    $("#drop").classList.toggle("over", event.type === "dragover");
  };
  document.ondrop = (event) => {
    event.preventDefault();
    $("#drop").classList.remove("over");
    const dropped = [...event.dataTransfer.items].filter((item) => item.kind === "file");
    const folders = dropped.map((item) => item.webkitGetAsEntry()).filter((entry) => entry?.isDirectory);
    const files = dropped.filter((item) => !item.webkitGetAsEntry()?.isDirectory).map((item) => item.getAsFile());
    handle(Promise.all([files.map((file) => [file.name, file]), ...folders.map(walk)]));
  };
}

async function walk(entry) {
  if (entry.isFile) return [[entry.fullPath.slice(1), await new Promise(entry.file.bind(entry))]];
  const reader = entry.createReader(), found = [];
  // A folder is listed in batches, and an empty one ends it.
  for (let batch; (batch = await new Promise(reader.readEntries.bind(reader))).length; ) {
    found.push(...(await Promise.all(batch.map(walk))).flat());
  }
  return found;
}
