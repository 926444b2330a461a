// The table of cases. Only a page of rows is ever drawn at once.

const FIRST_ROWS = 15;
const MORE_ROWS = 100;
// Beyond either, columns are numbered and a key names them.
const MOST_SIDES_NAMED = 4;
const LONGEST_NAME = 26;

const caseRows = byId("case-table").tBodies[0];

function drawCases() {
  if (byId("search").value !== (view.search ?? "")) byId("search").value = view.search ?? "";
  filterCases();
  fill(caseRows);
  drawRows(FIRST_ROWS);
}

function drawRows(count) {
  const drawn = caseRows.rows.length;
  const rows = matching.slice(drawn, drawn + count).map(caseRow);
  caseRows.append(...rows);
  byId("more").hidden = caseRows.rows.length === matching.length;
  return rows;
}

function caseRow({ item, sides: found }) {
  const message = make("div", {}, criticalBadge(item), " ", labelOf(item));
  return make(
    "tr",
    { onclick: () => go({ case: item.id }) },
    make("th", { scope: "row" }, make("button", { className: "link", title: item.id }, item.id)),
    make("td", { className: "message" }, message, excerpts(item, found, searchWords())),
    sides.map(({ name }, side) => {
      const { sign, words, tone } = markOf(item, side);
      const title = `${name}: ${words}`;
      return make("td", { className: `outcome ${tone}`, title, ariaLabel: title }, sign);
    }),
  );
}

function drawHeadings() {
  const isNumbered =
    sides.length > MOST_SIDES_NAMED || sides.some((s) => s.name.length > LONGEST_NAME);
  byId("cases").classList.toggle("numbered", isNumbered);
  fill(
    byId("side-key"),
    sides.map(({ name }) => make("li", {}, name)),
  );
  const heading = ({ name }) =>
    make(
      "th",
      { scope: "col", className: "outcome", title: name, ariaLabel: name },
      make("span", {}, name),
    );
  byId("case-table").tHead.rows[0].append(...sides.map(heading));
  const meanings = Map.groupBy(marks, (mark) => mark.sign.replace(/\d+\/\d+/, "1/2"));
  const SHARED = { "1/2": "repeats passed", "?": "not every repeat is answered and scored" };
  const meaning = ([sign, alike]) =>
    `${sign} ${SHARED[sign] ?? distinct(alike.map((m) => m.words)).join(", or ")}`;
  fill(
    byId("mark-key"),
    [...meanings].map((entry) => make("span", {}, meaning(entry))),
  );
}

drawHeadings();
byId("more").onclick = () => drawRows(MORE_ROWS)[0].querySelector("button").focus();
document.addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== byId("search") && !byId("case").open) {
    event.preventDefault();
    byId("search").focus();
  }
});
