// What the other scripts share. They are joined into one module, in the order that page.py gives.

const byId = (id) => document.getElementById(id);
const number = (value) => value.toLocaleString("en");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

const { sides, marks, cases, answers, pairs, fields } = JSON.parse(byId("data").textContent);

for (const [place, item] of cases.entries()) {
  Object.assign(item, { place, answers: sides.map(() => []) });
}
for (const [place, side, answer] of answers) cases[place].answers[side].push(answer);

const sideNamed = (name) => sides.findIndex((side) => side.name === name);
const markOf = (item, side) => marks[sides[side].marks[item.place]];
const labelOf = (item) => (item.message ?? item.label ?? "").slice(0, 200);

// Strings become text nodes, so nothing that a model or a case holds is ever read as HTML.
function make(tag, properties, ...children) {
  return fill(Object.assign(document.createElement(tag), properties), ...children);
}

function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(2)) if (child) element.append(child);
  return element;
}

function withMarks(pieces) {
  return pieces.map((piece) =>
    typeof piece === "string" ? piece : make("mark", { className: piece[1] }, piece[0]),
  );
}

// Backticks set off a command.
function withCode(text) {
  return text.split("`").map((piece, place) => (place % 2 ? make("code", {}, piece) : piece));
}

function criticalBadge(item) {
  return item.critical && make("span", { className: "badge caution" }, "critical");
}
