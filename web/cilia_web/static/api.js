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

/** By XMLHttpRequest, since fetch does not tell an upload's progress. */
export function upload(caseId, name, file, onProgress) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("PUT", `api/cases/${caseId}/files?${new URLSearchParams({ name })}`);
    request.responseType = "json";
    request.upload.onprogress = (event) => onProgress(event.loaded);
    request.onloadend = () =>
      request.status === 204 ? resolve() : reject(new Refusal(request.status, request.response));
    request.send(file);
  });
}
