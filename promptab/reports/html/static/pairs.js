// The chosen pair: the diff of its prompts, beside the cases that it broke and fixed.

const CHANGES_LISTED = 5;
const BLAMED_LISTED = 8;
const PASSAGE_TAGS = { added: "ins", removed: "del" };
const NOT_HELD = {
  sentence:
    "With so many variants, this page holds no diff or counts for this pair. " +
    "A case still shows both answers.",
  diff: [],
};

const pairOf = (before, after) => pairs.find((p) => p.before === before && p.after === after);
const chosenPair = () => pairOf(...chosenSides());
const pickedNote = () => chosenPair()?.notes?.find(({ key }) => key === view.blamed);

function chosenSides() {
  const chosen = [view.before, view.after].map(sideNamed);
  const isPair = !chosen.includes(-1) && chosen[0] !== chosen[1];
  return isPair ? chosen : [pairs[0]?.before, pairs[0]?.after];
}

function changedCases(outcome) {
  const [before, after] = chosenSides();
  return (outcome === "broken" ? pairOf(before, after) : pairOf(after, before))?.broken ?? [];
}

function choosePair(before, after) {
  go({ before, after, blamed: "" });
}

function drawPair() {
  const [before, after] = chosenSides();
  const pair = chosenPair() ?? NOT_HELD;
  byId("before").value = sides[before].name;
  byId("after").value = sides[after].name;
  Object.assign(byId("pair-sentence"), { textContent: pair.sentence, className: pair.tone ?? "" });
  fill(
    byId("pair-details"),
    pair.details?.map((detail) => make("li", {}, detail)),
  );
  byId("pair").hidden = pair === NOT_HELD;
  drawDiff(pair);
  if (byId("broken")) {
    drawChanges("broken", "Broken", "bad", after);
    drawChanges("fixed", "Fixed", "good", before);
  }
}

function drawDiff({ diff, notes = [], hint }) {
  const notesAt = (place) => notes.filter(({ after }) => (after ?? null) === place).map(blameNote);
  byId("diff").classList.toggle("blamed", notes.length > 0);
  fill(
    byId("diff"),
    diff.map(([kind, pieces], place) => [
      make(PASSAGE_TAGS[kind] ?? "div", { className: kind }, withMarks(pieces)),
      ...notesAt(place),
    ]),
    !diff.length && make("div", { className: "same" }, "The two prompts are the same."),
  );
  const command = hint && make("code", {}, hint);
  fill(
    byId("blame"),
    notesAt(null),
    hint && make("p", { className: "quiet" }, "Which change did it? ", command, " finds out."),
  );
}

function blameNote({ key, title, text, cases: places, tone }) {
  const link = (words, onclick) => make("button", { className: "link", onclick }, words);
  const open = (id) => link(id, () => go({ ...NO_FILTERS, blamed: key, case: id }));
  return make(
    "div",
    { className: `note ${tone}` },
    title && make("small", {}, title),
    make("span", {}, withCode(text), places.length > 0 && ":"),
    places.slice(0, BLAMED_LISTED).map((place) => open(cases[place].id)),
    places.length > BLAMED_LISTED &&
      link(`See all ${number(places.length)}`, () => showCases({ blamed: key })),
  );
}

// Each case is listed with the notes of the side on which it failed. Critical cases come first.
function drawChanges(outcome, title, tone, failedOn) {
  const list = changedCases(outcome).map((place) => cases[place]);
  list.sort((a, b) => Boolean(b.critical) - Boolean(a.critical));
  const failure = (item) => item.answers[failedOn].find((answer) => answer.state === "failed");
  const entry = (item) =>
    make(
      "button",
      { className: "entry", onclick: () => go({ ...NO_FILTERS, outcome, case: item.id }) },
      make("strong", {}, item.id),
      make("span", {}, criticalBadge(item), " ", labelOf(item)),
      make(
        "small",
        {},
        outcome === "fixed" && "was: ",
        failure(item)?.notes?.replaceAll("\n", "; "),
      ),
    );
  const badge = `badge ${list.length ? tone : ""}`;
  fill(
    byId(outcome),
    make("h3", {}, `${title} `, make("span", { className: badge }, number(list.length))),
    list.slice(0, CHANGES_LISTED).map(entry),
    !list.length && make("p", { className: "quiet" }, "No case."),
    list.length > CHANGES_LISTED &&
      make(
        "button",
        { className: "link", onclick: () => showCases({ outcome }) },
        `See all ${number(list.length)} ${outcome} cases`,
      ),
  );
}

if (pairs.length) {
  const names = () => chosenSides().map((side) => sides[side].name);
  const swap = () => choosePair(...names().reverse());
  // Choosing one end's side for the other end turns the pair round.
  byId("before").onchange = byId("after").onchange = () => {
    const [before, after] = [byId("before").value, byId("after").value];
    before === after ? swap() : choosePair(before, after);
  };
  byId("swap").onclick = swap;
  for (const link of document.querySelectorAll("[data-before]")) {
    link.onclick = () => {
      choosePair(link.dataset.before, link.dataset.after);
      byId("changes").scrollIntoView();
    };
  }
}
