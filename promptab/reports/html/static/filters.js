// Which cases the view lists, and on which sides each of them matches.

// Each is { item, sides, isByAnswer }. `isByAnswer` says that those sides' answers made it match.
let matching = [];

function filterCases() {
  const outcome = choose("outcome", view.outcome);
  const chosen = sideNamed(choose("variant", view.variant));
  const [reason, tag] = [choose("reason", view.reason), choose("tag", view.tag)];
  const isCritical = (byId("critical").checked = Boolean(view.critical && hasCriticalCases));
  const words = searchWords();
  const scope = chosen < 0 ? [...sides.keys()].filter((side) => sides[side].isOwn) : [chosen];
  const [cell, note] = [pickedCell(), pickedNote()];
  const isOfPair = ["broken", "fixed"].includes(outcome);
  const lists = [isOfPair && changedCases(outcome), note?.cases]
    .filter(Boolean)
    .map((l) => new Set(l));
  const isMarked = (item, side, name) => markOf(item, side).filters.includes(name);

  const fitsCase = (item) =>
    lists.every((list) => list.has(item.place)) &&
    (!tag || item.tags?.includes(tag)) &&
    (!isCritical || item.critical) &&
    (outcome !== "passing" ||
      scope.every((side) => isMarked(item, side, "passing") || isMarked(item, side, "unasked")));
  const fitsSide = (item, side, wordsLeft) =>
    (!outcome || isOfPair || isMarked(item, side, outcome)) &&
    (!reason || item.answers[side].some((answer) => answer.reasons?.includes(reason))) &&
    (!cell || cell.cases[side].has(item.place)) &&
    wordsLeft.every((word) => holds(answerSources(item, side), word));

  const isBySide =
    reason || cell || chosen >= 0 || !["", "passing", "broken", "fixed"].includes(outcome);
  matching = cases.filter(fitsCase).flatMap((item) => {
    const wordsLeft = words.filter((word) => !holds(caseSources(item), word));
    const found = scope.filter((side) => fitsSide(item, side, wordsLeft));
    return found.length ? { item, sides: found, isByAnswer: isBySide || wordsLeft.length > 0 } : [];
  });
  const isFiltered = isBySide || outcome || tag || isCritical || words.length || note;
  byId("clear").hidden = !isFiltered;
  drawCount(
    cell?.title ?? (note && [note.title, `${note.text}.`].filter(Boolean).join(". ")),
    words.length > 0,
    scope,
  );
}

function drawCount(picked, isSearch, scope) {
  const count = `${number(matching.length)} of ${counted(cases.length, "case")}`;
  const lacksPair = ["broken", "fixed"].includes(byId("outcome").value) && !chosenPair();
  byId("count").textContent = lacksPair
    ? NOT_HELD.sentence
    : count + (picked ? `: ${picked}` : ".");
  const isCut = (item) => item.cut || scope.some((side) => item.answers[side].some((a) => a.cut));
  const cut = cases.filter(isCut).length;
  byId("cut").hidden = !cut;
  byId("cut").textContent =
    `In ${counted(cut, "case")}, a long text is cut to keep this page small. ` +
    (isSearch
      ? "The search reads only what the page holds, so results.parquet may have more matches."
      : "The filters count every case.");
}

function offer(id, names) {
  for (const name of names) byId(id).add(new Option(name, name));
  byId(id).parentElement.hidden = !names.length;
}

const distinct = (names) => [...new Set(names)].sort();
const hasCriticalCases = cases.some((item) => item.critical);

offer("variant", sides.length > 1 ? sides.map((side) => side.name) : []);
offer("reason", distinct(answers.flatMap(([, , answer]) => answer.reasons ?? [])));
offer("tag", distinct(cases.flatMap((item) => item.tags ?? [])));
byId("critical").parentElement.hidden = !hasCriticalCases;
for (const option of byId("outcome").querySelectorAll("[data-if-any]")) {
  if (!marks.some((mark) => mark.filters.includes(option.value))) option.remove();
}

for (const name of ["outcome", "variant", "reason", "tag"]) {
  byId(name).onchange = ({ target }) => go({ [name]: target.value });
}
byId("critical").onchange = ({ target }) => go({ critical: target.checked && "yes" });
// One search is one step back, however many keys it took.
byId("search").oninput = ({ target }) =>
  go({ search: target.value }, { replace: Boolean(view.search) });
byId("clear").onclick = () => showCases({});
