// The search: over a case's id, what it gives the model, the answers and why they failed.
// Not what it expects, since every case may forbid the same word.

const AROUND_A_HIT = 60;

// As keywords are sought: in one letter case, with one kind of dash and of quotation mark.
function fold(text) {
  return text
    .replace(/[\u2018\u2019\u201b\u02bc\u02b9\u2032\u00b4`]/g, "'")
    .normalize("NFKC")
    .replace(/[\u2010-\u2015\u2043\u2212]/g, "-")
    .replace(/[\u201c\u201d]/g, '"')
    .replace(/[\u00ad\u200b-\u200d\u2060\ufeff]/g, "")
    .toUpperCase()
    .toLowerCase()
    .replaceAll("ς", "σ");
}

const searchWords = () =>
  fold(view.search ?? "")
    .split(/\s+/)
    .filter(Boolean);
const source = (name, text) => ({ name, text, folded: fold(text) });

function caseSources(item) {
  return (item.sources ??= [
    source("id", item.id),
    source("message", item.message ?? ""),
    ...(item.history ?? []).map((turn) => source("history", turn)),
    ...(item.facts ?? []).filter(([, , isInput]) => isInput).map(([n, text]) => source(n, text)),
  ]);
}

function answerSources(item, side) {
  const textOf = (pieces) => pieces.map((p) => (typeof p === "string" ? p : p[0])).join("");
  return item.answers[side].flatMap((answer) => {
    // A plain text is stored as one field, whose name the model never wrote.
    const texts = (answer.fields ?? []).map(
      ([name, p]) => (answer.plain ? "" : `${name}: `) + textOf(p),
    );
    const { name } = sides[side];
    return (answer.sources ??= [
      ...[...texts, answer.raw ?? ""].map((text) => source(name, text)),
      source(`${name} ${answer.state}`, answer.notes ?? ""),
    ]);
  });
}

const holds = (sources, word) => sources.some(({ folded }) => folded.includes(word));

// Where the words stand in a text, as [start, end] in order. Folding may change a text's length.
function hitsIn(text, words) {
  const whole = fold(text);
  if (!words.some((word) => whole.includes(word))) return [];
  const [starts, ends] = [[], []];
  let folded = "";
  for (const { 0: letter, index } of text.matchAll(/\P{M}\p{M}*|\p{M}+/gu)) {
    folded += letter < "`" ? letter.toLowerCase() : fold(letter);
    while (starts.length < folded.length) {
      starts.push(index);
      ends.push(index + letter.length);
    }
  }
  const escaped = words.map((word) => word.replace(/[$()*+.?[\\\]^{|}]/g, "\\$&"));
  const hits = [...folded.matchAll(new RegExp(escaped.join("|"), "g"))];
  return hits.map(({ 0: word, index }) => [starts[index], ends[index + word.length - 1]]);
}

function highlight(element, words) {
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  const nodes = [];
  while (words.length && walker.nextNode()) nodes.push(walker.currentNode);
  for (const node of nodes) {
    for (const [start, end] of hitsIn(node.data, words).reverse()) {
      const hit = node.splitText(start);
      hit.splitText(Math.min(end - start, hit.length));
      hit.replaceWith(make("mark", { className: "hit" }, hit.data));
    }
  }
  return element;
}

// A line for each place where a word is first found.
function excerpts(item, matchingSides, words) {
  const sources = [...caseSources(item), ...matchingSides.flatMap((s) => answerSources(item, s))];
  const lines = words.map((word) => {
    const { name, text } = sources.find((each) => holds([each], word));
    const [start, end] = hitsIn(text, [word])[0] ?? [0, 0];
    // Whole steps, so that words near each other share a line.
    const from = Math.max(0, Math.floor(start / AROUND_A_HIT - 0.3) * AROUND_A_HIT);
    const to = Math.max(end, from + 3 * AROUND_A_HIT);
    return {
      name,
      text: `${from ? "…" : ""}${text.slice(from, to)}${to < text.length ? "…" : ""}`,
    };
  });
  return [...new Map(lines.map((line) => [line.name + line.text, line])).values()].map((line) =>
    make(
      "small",
      {},
      make("b", {}, `${line.name}: `),
      highlight(make("span", {}, line.text), words),
    ),
  );
}
