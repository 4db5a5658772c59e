// Builds elements. Strings only ever become text.

export const $ = (selector) => document.querySelector(selector);

export function html(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export function svg(tag, attributes = {}, ...children) {
  const element = document.createElementNS($("#boxes").namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

export const button = (className, text, onclick) =>
  html("button", { type: "button", className, onclick }, text);
