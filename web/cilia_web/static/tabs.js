// The panels beside the viewer.

import { $, $$ } from "./dom.js";
import { render } from "./state.js";

export function showTab(id) {
  sessionStorage.tab = id;
  for (const tab of $$("[role=tab]")) {
    const panel = tab.getAttribute("aria-controls");
    tab.ariaSelected = panel === id;
    $(`#${panel}`).hidden = panel !== id;
  }
}

for (const tab of $$("[role=tab]")) {
  tab.onclick = () => {
    showTab(tab.getAttribute("aria-controls"));
    render();
  };
}
showTab(sessionStorage.tab ?? "sample");
