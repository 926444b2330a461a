// One case in a dialog, with its answers side by side.

let opened = { list: [], place: 0, variant: undefined };

// `variant` is shown even if it is not in the chosen pair.
function openCase(list, place, variant) {
  opened = { list, place, variant };
  drawCase();
  if (!byId("case").open) byId("case").showModal();
}

function stepCase(step) {
  if (opened.list[opened.place + step]) openCase(opened.list, opened.place + step, opened.variant);
}

function drawCase() {
  const { list, place, variant } = opened;
  const item = list[place];
  const pair = chosenPair();
  let shown = pair && !byId("every").checked ? [pair.before, pair.after] : [...variants.keys()];
  if (variant !== undefined && !shown.includes(variant)) shown = [variant, pair.after];
  byId("case-title").textContent = item.id;
  byId("position").textContent = `${number(place + 1)} of ${number(list.length)}`;
  byId("previous").ariaDisabled = place === 0;
  byId("next").ariaDisabled = place === list.length - 1;
  fill(
    byId("question"),
    item.history.map((turn) => make("blockquote", { className: "quiet" }, turn)),
    !item.lacksMessage && make("blockquote", {}, item.message),
    make(
      "dl",
      { className: "facts" },
      item.facts.map(([name, value]) => [make("dt", {}, name), make("dd", {}, value)]),
    ),
  );
  fill(byId("answers"), shown.map((each) => answerCard(variants[each], item.answers[each])));
}

function answerCard(variant, repeats) {
  const { words, tone } = outcomeOf(repeats);
  return make(
    "article",
    {},
    make("h3", {}, variant, " ", make("span", { className: `badge ${tone}` }, words)),
    repeats.map((answer, repeat) => [
      repeats.length > 1 && make("h4", {}, `Repeat ${repeat + 1}: ${outcomeOf([answer]).words}`),
      make("div", {}, answerParts(answer)),
    ]),
  );
}

function answerParts(answer) {
  const { fields: parts, raw, unparsed, limits, missed, notes, scores = [], ms, tokens } = answer;
  const measures = [...scores, ms && `${number(ms)} ms`, tokens && `${number(tokens)} tokens out`];
  const rawText = make("pre", {}, raw ?? "(empty)");
  const missing = missed?.map((word) => [" ", make("mark", { className: "missed" }, word)]);
  return [
    (!parts || (unparsed && raw)) && rawText,
    parts && make("dl", {}, parts.map(fieldEntry)),
    limits && make("p", { className: "quiet" }, limits),
    missed && make("p", {}, "Missed:", missing),
    notes && make("ul", { className: "notes" }, notes.split("\n").map((n) => make("li", {}, n))),
    answer.said?.map((reason) => make("p", { className: "quiet" }, reason)),
    parts && raw && !unparsed && make("details", {}, make("summary", {}, "Raw answer"), rawText),
    make("p", { className: "quiet" }, measures.filter(Boolean).join(" · ")),
  ];
}

function fieldEntry([name, pieces, isCorrect, credit]) {
  const outcome = isCorrect !== null && outcomeOf([{ passed: isCorrect }]);
  return [
    make("dt", {}, name),
    make(
      "dd",
      { className: outcome.tone ?? "" },
      withMarks(pieces),
      outcome && ` ${outcome.sign}`,
      credit && ` (${credit})`,
    ),
  ];
}

byId("every-label").hidden = variants.length <= 2;
byId("every").onchange = drawCase;
byId("previous").onclick = () => stepCase(-1);
byId("next").onclick = () => stepCase(1);
byId("close").onclick = () => byId("case").close();
byId("case").onkeydown = ({ key, altKey, shiftKey }) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
  if (step && !altKey && !shiftKey) stepCase(step);
};
