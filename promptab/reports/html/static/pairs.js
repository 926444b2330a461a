// The chosen pair: the diff of its prompts, beside the cases that it broke and fixed.

const CHANGES_LISTED = 5;
const PASSAGE_TAGS = { added: "ins", removed: "del" };

function drawPair() {
  const pair = chosenPair();
  Object.assign(byId("pair-sentence"), { textContent: pair.sentence, className: pair.tone });
  fill(byId("pair-details"), pair.details.map((detail) => make("li", {}, detail)));
  fill(
    byId("diff"),
    pair.settings.map((change) => make("div", { className: "setting" }, change)),
    pair.diff.map(([kind, pieces]) =>
      make(PASSAGE_TAGS[kind] ?? "div", { className: kind }, withMarks(pieces)),
    ),
    !pair.diff.length && make("div", { className: "same" }, "The two prompts are the same."),
  );
  if (byId("broken")) {
    drawChanges("broken", "Broken", "bad", pair.after);
    drawChanges("fixed", "Fixed", "good", pair.before);
  }
}

// Each case is listed with the notes of the variant under which it failed.
function drawChanges(outcome, title, tone, failedUnder) {
  const list = chosenPair()[outcome].map((place) => cases[place]);
  const entry = (item, place) =>
    make(
      "button",
      { className: "entry", onclick: () => openCase(list, place) },
      make("strong", {}, item.id),
      make("span", {}, item.message.slice(0, 200)),
      make("small", {}, outcome === "fixed" && "was: ", failureOf(item.answers[failedUnder])),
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

function failureOf(repeats) {
  return repeats.find((answer) => !answer.passed).notes.replaceAll("\n", "; ");
}

if (pairs.length) {
  byId("pair").onchange = () => {
    drawPair();
    filterCases();
  };
  drawPair();
}
