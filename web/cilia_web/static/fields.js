// Inputs that save themselves. What is typed and not yet saved survives a reload and a refusal.

import { complain } from "./messages.js";
import { onRender, render, settled, state } from "./state.js";

const read = (input) => (input.type === "checkbox" ? input.checked : input.value);
const write = (input, value) => (input[input.type === "checkbox" ? "checked" : "value"] = value);

/**
 * `stored` gives the server's value, and `save` sends a new one and resolves to whether it is
 * settled. `scope` names the video that an input is about, if it is about one.
 */
export function bind(input, name, stored, save, scope = () => "") {
  const key = () => `${state.id} ${scope()} ${name}`;
  const current = () => (input.type === "checkbox" ? Boolean(stored()) : String(stored() ?? ""));
  const draft = () => JSON.parse(sessionStorage.getItem(key()));
  const attempted = new Set();

  async function commit() {
    const own = key(), target = scope();
    await settled();
    const typed = JSON.parse(sessionStorage.getItem(own));
    if (!typed) return;
    const isShown = state.case && own === key();
    if (isShown && !input.reportValidity()) return;
    if (isShown && ![typed.over, typed.value].includes(current())) {
      sessionStorage.setItem(own, JSON.stringify({ ...typed, over: current() }));
      complain(new Error(`Someone else has just changed this field to “${current()}”. Yours is not saved: edit it again to replace theirs.`));
      return;
    }
    if (!own.startsWith(`${state.id} `) || !state.case) return attempted.delete(own);
    const value = input.type === "number" && typed.value !== "" ? Number(typed.value) : typed.value;
    const saved = await save(value, target);
    const latest = JSON.parse(sessionStorage.getItem(own));
    if (latest?.value === typed.value && (saved || input.matches("select, [type=checkbox]"))) {
      sessionStorage.removeItem(own);
    } else if (latest && saved && own === key()) { // more was typed meanwhile
      sessionStorage.setItem(own, JSON.stringify({ ...latest, over: current() }));
    }
    render();
  }

  input.oninput = () => {
    attempted.add(key());
    sessionStorage.setItem(key(), JSON.stringify({ value: read(input), over: draft()?.over ?? current() }));
  };
  // A date changes with each digit of its year.
  input[input.type === "date" ? "onblur" : "onchange"] = commit;
  onRender(() => {
    const typed = draft(), shown = typed?.value ?? current();
    const isHalfTyped = input === document.activeElement && input.validity.badInput;
    if (read(input) !== shown && !isHalfTyped) write(input, shown);
    input.classList.toggle("unsaved", Boolean(typed));
    if (typed && !attempted.has(key())) { // it was typed before the page was loaded again
      attempted.add(key());
      commit();
    }
  });
}
