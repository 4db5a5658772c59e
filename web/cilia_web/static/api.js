// The HTTP API, which /openapi.json describes.

export class Refusal extends Error {
  constructor(status, body) {
    super(body?.detail ?? (status ? `The server answered ${status}.` : "The server cannot be reached."));
    this.status = status;
  }
}

export async function call(method, path, { body, headers = {}, signal } = {}) {
  if (body) headers["Content-Type"] = "application/json";
  const response = await fetch(`api/${path}`, { method, headers, signal, body: JSON.stringify(body) })
    .catch((error) => Promise.reject(signal?.aborted ? error : new Refusal(0)));
  if (!response.ok) throw new Refusal(response.status, await response.json().catch(() => null));
  return response;
}

export const json = async (...request) => (await call(...request)).json();

/** Fetched first, since a link that fails tells nobody why. */
export async function download(path) {
  const response = await call("GET", path);
  const name = decodeURIComponent(response.headers.get("Content-Disposition").split("''")[1]);
  const href = URL.createObjectURL(await response.blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** By XMLHttpRequest, since fetch does not tell an upload's progress. */
export function send(path, file, onProgress) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("PUT", `api/${path}`);
    request.responseType = "json";
    request.upload.onprogress = (event) => onProgress(event.loaded);
    request.onloadend = () =>
      request.status === 204 ? resolve() : reject(new Refusal(request.status, request.response));
    request.send(file);
  });
}
