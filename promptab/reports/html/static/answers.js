// One case in a dialog, with its answers side by side.

const placeOfCase = () => matching.findIndex(({ item }) => item.id === view.case);

function drawCase() {
  const item = cases.find(({ id }) => id === view.case);
  if (!item) return byId("case").close();
  const place = placeOfCase();
  const matched = matching[place]?.isByAnswer ? matching[place].sides : [];
  byId("every").checked = Boolean(view.every);
  fill(byId("case-title"), item.id, item.critical && " ", criticalBadge(item));
  byId("position").textContent =
    place < 0 ? "" : `${number(place + 1)} of ${number(matching.length)}`;
  byId("previous").ariaDisabled = place <= 0;
  byId("next").ariaDisabled = place < 0 || place === matching.length - 1;
  drawQuestion(item);
  fill(
    byId("answers"),
    sidesShown(matched).map((side) => answerCard(item, side, matched)),
  );
  for (const text of byId("case").querySelectorAll(".searched")) highlight(text, searchWords());
  if (byId("case").open) return;
  byId("case").showModal();
  byId("close").focus();
}

// The pair, after any other side whose answer made the case match.
function sidesShown(matched) {
  if (view.every || sides.length < 2) return [...sides.keys()];
  const pair = [...new Set(chosenSides())];
  return [...matched.filter((side) => !pair.includes(side)), ...pair];
}

function drawQuestion({ history = [], message, facts = [], cut }) {
  const fact = ([name, value, isInput]) => [
    make("dt", {}, name),
    make("dd", { className: isInput ? "searched" : "" }, value),
  ];
  fill(
    byId("question"),
    history.map((turn) => make("blockquote", { className: "quiet searched" }, turn)),
    message && make("blockquote", { className: "searched" }, message),
    cut && make("p", { className: "quiet" }, cut),
    make("dl", { className: "facts" }, facts.map(fact)),
  );
}

function answerCard(item, side, matched) {
  const { words, tone } = markOf(item, side);
  const repeats = item.answers[side];
  const [before, after] = sides.length > 1 ? chosenSides() : [];
  const roles = [
    side === before && "Before",
    side === after && "After",
    matched.includes(side) && "matches the filters",
  ];
  return make(
    "article",
    { className: matched.includes(side) ? "matched" : "" },
    make("p", { className: "role" }, roles.filter(Boolean).join(", ")),
    make("h3", {}, sides[side].name, " ", make("span", { className: `badge ${tone}` }, words)),
    repeats.map((answer) => [
      repeats.length > 1 && make("h4", {}, `Repeat ${(answer.repeat ?? 0) + 1}: ${answer.state}`),
      make("div", {}, answerParts(answer)),
    ]),
  );
}

function answerParts(answer) {
  const { fields: parts, raw, unparsed, cut, missed, notes, scores = [], ms, tokens } = answer;
  if (answer.state === "no answer") return [];
  const measures = [...scores, ms && `${number(ms)} ms`, tokens && `${number(tokens)} tokens out`];
  const rawText = make("pre", { className: "searched" }, raw ?? "(empty)");
  const missing = missed?.map((word) => [" ", make("mark", { className: "missed" }, word)]);
  return [
    (!parts || (unparsed && raw)) && rawText,
    parts && make("dl", {}, parts.map(fieldEntry)),
    cut && make("p", { className: "quiet" }, cut),
    missed && make("p", {}, "Missed:", missing),
    notes &&
      make(
        "ul",
        { className: "notes" },
        notes.split("\n").map((n) => make("li", {}, n)),
      ),
    answer.said?.map((reason) => make("p", { className: "quiet" }, reason)),
    parts && raw && !unparsed && make("details", {}, make("summary", {}, "Raw answer"), rawText),
    make("p", { className: "quiet" }, measures.filter(Boolean).join(" · ")),
  ];
}

function fieldEntry([name, pieces, isCorrect, credit]) {
  const [tone, sign] = { true: ["good", " ✓"], false: ["bad", " ✗"], null: ["", ""] }[isCorrect];
  return [
    make("dt", {}, name),
    make(
      "dd",
      { className: `searched ${tone}` },
      withMarks(pieces),
      sign,
      credit && ` (${credit})`,
    ),
  ];
}

function stepCase(step) {
  const next = placeOfCase() >= 0 && matching[placeOfCase() + step];
  if (next) go({ case: next.item.id });
}

byId("every-label").hidden = sides.length <= 2;
byId("every").onchange = ({ target }) => go({ every: target.checked && "yes" });
byId("previous").onclick = () => stepCase(-1);
byId("next").onclick = () => stepCase(1);
byId("close").onclick = byId("case").oncancel = () => go({ case: "" });
byId("case").onkeydown = ({ key, altKey, metaKey, shiftKey, repeat }) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
  // A held key would flood the history, which browsers refuse.
  if (step && !(altKey || metaKey || shiftKey || repeat)) stepCase(step);
};
