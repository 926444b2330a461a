"""Rewrites a prompt's Markdown in one plain form, so that formatting changes no rule."""

import re
from functools import lru_cache

_QUOTES = str.maketrans("\u201c\u201d\u2018\u2019", "\"\"''")
_EMPHASIS = re.compile(r"(?<![\w*`])[*_`]++(?=\S)|(?<=[^\s*_`])[*_`]++(?!\w)")
_SINGLE_QUOTED = re.compile(r"(?<!\w)'([\w -]+)'(?!\w)")
_MARKER = re.compile(r"\s*(?:[-*+\u2022]|\(?(?:\d+|[a-z])[.)])\s+")
_HEADING = re.compile(r"#+\s+")
_TABLE_RULE = re.compile(r"[\s|:]*+-[\s|:-]*")
_LABEL_THEN_DASH = re.compile(
    r'^((?:- )?"?[\w?-]+(?: [\w-]+){0,2}"?)'
    r"(?: (?:--?|=) | ?(?:[-=]+>|[\u2013\u2014\u2192\u21d2]) ?)"
)
_WORD_AND_COLON = re.compile(r"\S+:(?: |$)")
_LONE_WORD = re.compile(r'(?:[-#] )?"?[\w-]+"?:?"?')


def plain_lines(text: str) -> list[str]:
    """One line for each paragraph or item, with `- ` before an item and `# ` before a heading."""
    lines = [""]
    for written in text.splitlines():
        line, last = _plain(written), lines[-1]
        if _TABLE_RULE.fullmatch(written):
            # What stands above a rule is a heading, or a table's header.
            lines[-1] = f"# {last.removeprefix('- ').removesuffix(':')}:"
        elif not line:
            lines += [] if _LONE_WORD.fullmatch(last) else [""]
        elif not last or line.startswith(("- ", "# ", "[")):
            lines.append(line)
        elif _LONE_WORD.fullmatch(last) and (last.startswith("# ") or written.startswith("  ")):
            lines[-1] = f"{last.removeprefix('# ').removesuffix(':')}: {line}"
        elif _continues(last, written, line):
            lines[-1] += f" {line}"
        else:
            lines.append(line)
    return [line for line in lines if line]


def unquoted(text: str) -> str:
    return text.replace('"', "")


def _continues(last: str, written: str, line: str) -> bool:
    if written.startswith("  "):
        return last.startswith("- ")
    is_cut = not unquoted(last).endswith(tuple(".:!?")) and not last.startswith(("# ", "["))
    return is_cut and line[0].islower() and not _WORD_AND_COLON.match(unquoted(line))


@lru_cache(maxsize=4096)
def _plain(line: str) -> str:
    if line.startswith("["):
        # A source, which may be quoted word for word.
        return line
    line = line.translate(_QUOTES).replace("\\_", "_").lstrip("> \t").rstrip()
    if line.startswith("|"):
        first, *rest = (cell.strip() for cell in line.strip("|").split("|"))
        line = f"- {first}: {'; '.join(rest)}"
    elif marker := _MARKER.match(line) or _HEADING.match(line):
        line = ("# " if line.startswith("#") else "- ") + line[marker.end() :]
    # Emphasis marks a phrase as quotes do, unless the line has quotes of its own.
    line = _EMPHASIS.sub("" if '"' in line else '"', _SINGLE_QUOTED.sub(r'"\1"', line))
    return _LABEL_THEN_DASH.sub(r"\1: ", line)
