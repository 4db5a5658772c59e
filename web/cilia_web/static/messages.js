// What the page tells the user, and what it asks.

import { $, button, html } from "./dom.js";

/** Each stays until it is dismissed. It returns a function that takes it away. */
export function complain(error) {
  if (error.status === 401) document.dispatchEvent(new Event("signed-out"));
  const shown = [...$("#errors").children].find((line) => line.firstChild.data === error.message);
  const line = shown ?? html("p", {}, error.message, button("link", "Dismiss", () => line.remove()));
  $("#errors").append(line);
  return () => line.remove();
}

/** Resolves to the choice and any text that was typed, or to null if the user cancels. */
export function ask(question, choices, field = "") {
  const dialog = $("dialog"), input = $("dialog input");
  $("dialog p").textContent = question;
  $("dialog label").hidden = !field;
  $("dialog label span").textContent = field;
  Object.assign(input, { value: "", required: Boolean(field), pattern: ".*\\S.*" });
  $("dialog .row").replaceChildren(
    ...choices.map((value, index) => html("button", { value, className: index ? "" : "primary" }, value)),
    html("button", { value: "", formNoValidate: true, autofocus: !field }, "Cancel"));
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () =>
      resolve(dialog.returnValue ? { choice: dialog.returnValue, text: input.value.trim() } : null);
  });
}

// The second click of the double click that opened it must not answer it.
$("dialog").onclick = (event) => void (event.detail > 1 && event.target.matches("button") && event.preventDefault());
