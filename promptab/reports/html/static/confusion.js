// The confusion matrix of one field and side, and its commonest mistakes as a list.

const MISTAKES_LISTED = 12;
// Beyond the first, the cells shrink; beyond the second, the list alone is legible.
const MOST_LABELS_SPACIOUS = 16;
const MOST_LABELS_DRAWN = 200;

const chosenField = () => fields.find(({ name }) => name === view.field) ?? fields[0];

// The cell that the view names: for each side, the cases in it.
function pickedCell() {
  if (!fields.length) return null;
  const { name, labels, cells } = chosenField();
  const [row, column] = [view.expected, view.answered].map((label) => labels.indexOf(label));
  if (row < 0 || column < 0) return null;
  const find = (filled) => filled.find((cell) => cell[0] === row && cell[1] === column);
  return {
    title: `expected ${name} ${view.expected}, answered ${view.answered}.`,
    cases: cells.map((filled) => new Set(find(filled)?.[3])),
  };
}

function drawConfusion() {
  const { name, labels, expected, cells } = chosenField();
  choose("confusion-field", name);
  const variant = choose("confusion-variant", view.variant, sides[chosenSides()[1] ?? 0].name);
  const filled = cells[sideNamed(variant)].map(([row, column, count, places]) => {
    const cell = { field: name, variant, expected: labels[row], answered: labels[column] };
    const size =
      counted(count, "answer") +
      (count > places.length ? ` in ${counted(places.length, "case")}` : "");
    const title = `${size}: expected ${labels[row]}, answered ${labels[column]}`;
    return { row, column, count, title, onclick: () => showCases(cell) };
  });
  for (const note of byId("confusion").querySelectorAll("[data-side]")) {
    note.hidden = note.dataset.side !== variant;
  }
  drawMistakes(
    filled.filter(({ row, column }) => row !== column),
    labels,
  );
  byId("matrix").classList.toggle("dense", labels.length > MOST_LABELS_SPACIOUS);
  fill(
    byId("matrix"),
    labels.length > MOST_LABELS_DRAWN
      ? make("p", { className: "quiet" }, `${number(labels.length)} labels are too many to draw.`)
      : matrix(filled, labels, expected),
  );
  byId("matrix").querySelector("button")?.removeAttribute("tabindex");
}

function drawMistakes(mistakes, labels) {
  mistakes.sort((a, b) => b.count - a.count || a.row - b.row);
  const entry = ({ row, column, count, title, onclick }) =>
    make(
      "button",
      { className: "entry", title, onclick },
      make("strong", {}, `${number(count)}×`),
      make("span", {}, `expected ${labels[row]}`),
      make("small", {}, `answered ${labels[column]}`),
    );
  const cut =
    mistakes.length > MISTAKES_LISTED && ` (${MISTAKES_LISTED} of ${number(mistakes.length)})`;
  fill(
    byId("mistakes"),
    make("h3", {}, "Commonest mistakes", cut),
    make("div", {}, mistakes.slice(0, MISTAKES_LISTED).map(entry)),
    !mistakes.length && make("p", { className: "quiet" }, "None."),
  );
}

function matrix(filled, labels, expected) {
  const heading = (scope, label) => make("th", { scope, title: label }, make("span", {}, label));
  const rows = labels.slice(0, expected).map((label) =>
    make(
      "tr",
      {},
      heading("row", label),
      labels.map(() => make("td", {})),
    ),
  );
  const totals = rows.map(() => 0);
  for (const { row, count } of filled) totals[row] += count;
  for (const { row, column, count, title, onclick } of filled) {
    const heat = Math.ceil(4 * Math.sqrt(count / totals[row]));
    const cell = rows[row].cells[column + 1];
    cell.className = `${row === column ? "right" : "wrong"} heat-${heat}`;
    cell.append(make("button", { title, ariaLabel: title, onclick, tabIndex: -1 }, number(count)));
  }
  const corner = make("td", {}, make("span", {}, "expected ↓ answered →"));
  const head = make(
    "tr",
    {},
    corner,
    labels.map((label) => heading("col", label)),
  );
  return make("table", {}, make("thead", {}, head), make("tbody", {}, rows));
}

// The matrix is one stop for Tab. Left and right go through its filled cells, up and down its rows.
function moveInMatrix(event) {
  const buttons = [...byId("matrix").querySelectorAll("button")];
  const place = buttons.indexOf(event.target);
  const step = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 }[event.key];
  if (!step || place < 0 || event.altKey || event.metaKey) return;
  event.preventDefault();
  const ahead = step > 0 ? buttons.slice(place + 1) : buttons.slice(0, place).reverse();
  const isVertical = ["ArrowUp", "ArrowDown"].includes(event.key);
  const next = ahead.find((b) => !isVertical || b.closest("tr") !== event.target.closest("tr"));
  if (!next) return;
  event.target.tabIndex = -1;
  next.tabIndex = 0;
  next.focus({ preventScroll: true });
  for (const seen of [byId("matrix"), next])
    seen.scrollIntoView({ block: "nearest", inline: "nearest" });
}

if (fields.length) {
  byId("confusion-field").onchange = ({ target }) =>
    go({ field: target.value, expected: "", answered: "" });
  byId("confusion-variant").onchange = ({ target }) => go({ variant: target.value });
  byId("matrix").onkeydown = moveInMatrix;
  byId("matrix").onmouseover = ({ target }) => showCell(target);
  byId("matrix").addEventListener("focusin", ({ target }) => showCell(target));
}

function showCell(target) {
  if (target.matches("button")) byId("cell").textContent = target.title;
}
