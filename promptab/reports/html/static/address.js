// The address holds the view. Every control changes the address, and the page is drawn from it.

const FILTERS = ["search", "outcome", "variant", "reason", "tag", "critical"];
// Cases picked elsewhere on the page: by a cell of the matrix, or by a note of blame.
const PICKS = ["expected", "answered", "blamed"];
const NO_FILTERS = Object.fromEntries([...FILTERS, ...PICKS].map((name) => [name, ""]));

let view = {};
const parts = [];

// `draw` is called whenever one of the view's `names` has changed.
function part(names, draw) {
  parts.push({ names, draw, drawn: null });
}

function drawPage() {
  view = Object.fromEntries([...new URLSearchParams(location.hash.slice(1))].filter(([, v]) => v));
  for (const each of parts) {
    const shown = JSON.stringify(each.names.map((name) => view[name]));
    if (shown !== each.drawn) each.draw();
    each.drawn = shown;
  }
}

function go(changes, { replace = false } = {}) {
  const kept = Object.entries({ ...view, ...changes }).filter(([, value]) => value);
  const address = Object.assign(new URL(location), { hash: new URLSearchParams(kept) });
  if (address.href === location.href) return;
  history[replace ? "replaceState" : "pushState"](null, "", address);
  drawPage();
}

// Sets a list to the view's choice, or to `otherwise` if this run has no such choice.
function choose(id, value, otherwise = "") {
  const list = byId(id);
  list.value = [...list.options].some((option) => option.value === value) ? value : otherwise;
  return list.value;
}

function showCases(changes) {
  go({ ...NO_FILTERS, ...changes });
  byId("cases").scrollIntoView();
  (byId("case-table").querySelector("button") ?? byId("search")).focus({ preventScroll: true });
}
