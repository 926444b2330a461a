"""A message's text as lines and sentences, each with the heading or list item that it is under."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate, pairwise

from promptab.tuning.parts import LONG_LINE, sentences

# A shorter line was not wrapped by its author's editor.
WRAPPED_LINE = 60
# A line is under the nearest earlier line of a lower depth. Markdown's headings have 1 to 6.
TAG_DEPTH, TITLE_DEPTH, TEXT_DEPTH = 0, 7, 9

_TEMPLATE = re.compile(r"\{\{.*?\}\}|\{#.*?#\}|\{%[-+\s]*(\w*)(.*?)%\}", re.DOTALL)
_BLOCKS = {"if", "for", "macro", "call", "filter", "with", "raw", "block", "autoescape"}
# A code block, a quotation, an aside, and an element with text beside its opening tag.
_WHOLE = re.compile(
    r"""^[ \t]*(```|~~~)[^`\n]*\n.*?^[ \t]*\1 | "[^"\n]*" | \([^()\n]*\)
    | <(\w+)[^<>\n]*>(?![ \t]*\n)(?:(?!\n\n|<\2).)*?</\2>""",
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
_ITEM = re.compile(r"\s*(?:[-*+\u2022]|\d+[.)])\s")
_KEY = re.compile(r"\s*[\w-]+(?::| ->| =)\s")
# A heading's or a table's underline, and the answer of an example.
_SEQUEL = re.compile(
    r"[-=]{3,}\s*$|\s*\|[-:| ]+\|\s*$|\s*(?:A|Answer|Assistant|Output|Response|Reply|Label):\s"
)
_ENDED = re.compile(r"""[.!?:\u3002]["')\]*\u201d]*\s*$""")
_HEADING = re.compile(r"(#{1,6})\s|.+\n([-=])\2\2+\s*$")
_TITLE = re.compile(r"\*\*[^*.]+\*\*:?|\[[\w ]+\]|[A-Z][A-Z &/-]{2,30}:?")
_LABEL = re.compile(r"[:\uff1a]\**\s*$|\|\n\s*\|[-:| ]+\|\s*$")
_TAG = re.compile(r"<(/?)([\w-]+)[^<>]*>")


@dataclass(eq=False)
class Sentence:
    """A sentence of a long line, or all of a short one."""

    text: str
    # It holds a part of the template.
    is_fixed: bool
    # What must stay if this stays.
    parent: "Sentence | None" = None
    # It says nothing alone, and stays only with something that is under it.
    is_heading: bool = False


@dataclass
class Line:
    """One line of the text, with those that continue it."""

    # From 0.
    number: int
    blank_lines_before: int
    sentences: list[Sentence] = field(default_factory=list)
    # For a closing tag, the opening one, with which it stays or goes.
    opener: Sentence | None = None

    @property
    def text(self) -> str:
        return "".join(sentence.text for sentence in self.sentences)

    @property
    def indent(self) -> str:
        return self.text.removesuffix(self.text.lstrip())


def lines_of(text: str, is_template: bool) -> list[Line]:
    # For each character: whether it is of the template, and whether a cut before it is barred.
    fixed, joined = bytearray(len(text)), bytearray(len(text) + 1)
    template = [*_template_spans(text)] if is_template else []
    for start, end in template:
        fixed[start:end] = b"\1" * (end - start)
    for start, end in [
        *template,
        *_bracket_spans(text),
        *map(re.Match.span, _WHOLE.finditer(text)),
    ]:
        joined[start + 1 : end] = b"\1" * (end - start - 1)
    lines, number, last_end = [], 0, 0
    for start, end in _line_spans(text, joined):
        breaks = text.count("\n", last_end, start)
        line = Line(number + breaks, max(breaks - 1, 0))
        pieces = sentences(text[start:end]) if end - start > LONG_LINE else []
        cuts = [*accumulate(map(len, pieces), initial=start)][1:-1]
        for a, b in pairwise([start, *(cut for cut in cuts if not joined[cut]), end]):
            line.sentences.append(Sentence(text[a:b], any(fixed[a:b])))
        lines.append(line)
        number, last_end = line.number + line.text.count("\n"), end
    _nest(lines)
    return lines


def _template_spans(text: str) -> Iterator[tuple[int, int]]:
    """Yield each expression, and each block from its opening tag to its closing one."""
    opened = []
    for tag in _TEMPLATE.finditer(text):
        if tag[1] in _BLOCKS or (tag[1] == "set" and "=" not in tag[2]):
            opened.append(tag.start())
        closes = opened and (tag[1] or "").startswith("end")
        yield opened.pop() if closes else tag.start(), tag.end()


def _bracket_spans(text: str) -> Iterator[tuple[int, int]]:
    opened = []
    for bracket in re.finditer(r"[][{}]", text):
        if bracket[0] in "[{":
            opened.append(bracket.start())
        elif opened:
            yield opened.pop(), bracket.end()


def _line_spans(text: str, joined: bytearray) -> list[tuple[int, int]]:
    spans: list[tuple[int, int]] = []
    before = ""
    for line in re.finditer(r"(?m)^.*\S.*", text):
        is_next = bool(spans) and spans[-1][1] + 1 == line.start()
        is_joined = joined[line.start()] or (is_next and _continues(before, line[0]))
        spans.append((spans.pop()[0] if is_joined else line.start(), line.end()))
        before = line[0]
    return spans


def _continues(before: str, line: str) -> bool:
    if _SEQUEL.match(line):
        return True
    if _ITEM.match(line) or _KEY.match(line) or line.lstrip()[0] in "#|<" or before[0] == "#":
        return False
    if len(before) < WRAPPED_LINE or _ENDED.search(before):
        return False
    # Rules may be written one to a line, without full stops.
    return before.endswith(",") or not line[0].isupper() or "." in line


def _nest(lines: list[Line]) -> None:
    """Set each sentence's parent, and mark the headings."""
    closed = {tag[2] for line in lines if (tag := _TAG.fullmatch(line.text.strip())) and tag[1]}
    above: list[tuple[int, Line, Sentence]] = []
    for line in lines:
        tag, first, last = _TAG.fullmatch(line.text.strip()), line.sentences[0], line.sentences[-1]
        if tag and tag[1] and any(depth == TAG_DEPTH for depth, _, _ in above):
            while (opened := above.pop())[0] != TAG_DEPTH:
                pass
            line.opener = opened[2]
            continue
        depth = TAG_DEPTH if tag and not tag[1] and tag[2] in closed else _depth(line)
        while above and _ends(*above[-1], line, depth):
            above.pop()
        if above:
            over, _, parent = above[-1]
            parent.is_heading = over < TEXT_DEPTH or bool(_LABEL.search(parent.text))
        for sentence in line.sentences:
            sentence.parent = above[-1][2] if above else None
            # An item's first sentence has its mark, and names what the others are about.
            if sentence is not first and (_ITEM.match(line.text) or _KEY.match(line.text)):
                sentence.parent = first
        above.append((depth, line, last if _LABEL.search(last.text) else first))


def _depth(line: Line) -> int:
    if heading := _HEADING.match(line.text):
        return len(heading[1]) if heading[1] else 1 + (heading[2] == "-")
    if _TITLE.fullmatch(line.text.strip()):
        return TITLE_DEPTH
    is_label = bool(_LABEL.search(line.text)) and not _ITEM.match(line.text)
    return TEXT_DEPTH + 2 * len(line.indent) - is_label


def _ends(depth: int, earlier: Line, head: Sentence, line: Line, line_depth: int) -> bool:
    """Whether what is under the earlier line ends before this one."""
    if depth == TAG_DEPTH:
        return False
    is_new_paragraph = line.blank_lines_before and len(line.indent) <= len(earlier.indent)
    if depth > TITLE_DEPTH and head.is_heading and is_new_paragraph and not _ITEM.match(line.text):
        return True
    return (TEXT_DEPTH if line_depth == TAG_DEPTH else line_depth) <= depth
