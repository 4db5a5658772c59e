// Builds elements. Strings only ever become text.

export const $ = (selector) => document.querySelector(selector);
export const $$ = (selector) => [...document.querySelectorAll(selector)];

export function html(tag, { tone, ...properties } = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  if (tone !== undefined) element.dataset.tone = tone;
  element.append(...children);
  return element;
}

export function svg(tag, attributes = {}, ...children) {
  const element = document.createElementNS($("#boxes").namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

/** The second click of a double click would hit whatever has moved under the pointer. */
export const once = (handle) => (event) => event.detail > 1 || handle(event);

export const button = (className, text, handle) =>
  html("button", { type: "button", className, onclick: once(handle) }, text);

export const items = (lines) => lines.map((line) => html("li", {}, line));

export const terms = (values) => Object.entries(values).map(([name, value]) =>
  html("div", {}, html("dt", {}, name), html("dd", { tone: value }, value)));

export const localTime = (time) =>
  new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

const drawnFrom = new WeakMap();

/** Builds a list anew only when `data` differs, so that a refresh takes no focus or click away. */
export function fill(element, data, build) {
  if (drawnFrom.get(element) === JSON.stringify(data)) return;
  drawnFrom.set(element, JSON.stringify(data));
  element.replaceChildren(...build());
}
