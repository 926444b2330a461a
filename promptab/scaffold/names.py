"""What people commonly call their columns. Where a list's order matters, the likeliest is first."""

import re

from promptab.text import squash

MESSAGES = """usermessage question query message text input prompt messages conversation
conversations utterance sentence problem instruction review comment tweet email ticket request
body content description inputs""".split()  # noqa: SIM905
# What a message comes with. A number or a side may follow, as in `sentence1` and `text_a`.
_CONTEXT = """context contexts passage passages paragraph document documents article story title
subject summary headline premise hypothesis claim evidence choices options option choice endings
language sourcetext sourcelanguage targetlanguage dialogue transcript code schema system
systemprompt lang sourcelang targetlang locale tone audience"""
# A file has one right answer, so of these only the likeliest is the label.
ANSWERS = """expected groundtruth groundtruths gold goldlabel goldanswer truelabel correctanswer
answerkey finalanswer ideal references referenceanswer reference labeltext labelname label labels
target targets answers answer correct solution output outputs completion response
translation""".split()  # noqa: SIM905
# A file may have several of these, each a field of the answer.
CLASSES = """category class intent sentiment topic priority severity urgency emotion queue
department team spam stance rating stars""".split()  # noqa: SIM905
# A list under one of these is one answer with several items, and not several right answers.
_ITEM_LISTS = {"labels", "label", "entities", "categories", "topics", "items"}
OPTIONS = {"choices", "options", "endings", "choicestext"}
NOTES = {"note", "notes", "remark", "remarks"}
TOOLS = ["tools", "functions", "function"]
_RESULT_WORDS = """recorded predicted prediction predictions pred generated generation model actual
score scores right passed f1 explanation rationale reasoning meta metadata
split id ind idx index uuid url"""
_RESULTS = frozenset([*_RESULT_WORDS.split(), *NOTES])
_INPUTS = frozenset([*MESSAGES, *_CONTEXT.split()])


def words_of(name: str) -> list[str]:
    """The words of a name, whether it is written `a_b`, `aB` or `A b`."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def key_of(name: str) -> str:
    """The form in which a column's name is looked up: its last part, squashed."""
    return squash(name.rpartition(".")[2])


def rank_in(known: list[str], name: str) -> int:
    """The name's place in one of the lists above. Any other name comes after them all."""
    return known.index(key_of(name)) if key_of(name) in known else len(known)


def is_input_name(name: str) -> bool:
    words = words_of(name.rpartition(".")[2])
    is_numbered = len(words) > 1 and len(words[-1]) == 1
    return "".join(words[:-1] if is_numbered else words).rstrip("0123456789") in _INPUTS


def is_message_name(name: str) -> bool:
    """Whether a name ends in a word for a message, as `review_text` does."""
    last = words_of(name)[-1:]
    return key_of(name) in MESSAGES or (
        any(w in MESSAGES for w in last) and not sounds_like_answer(name)
    )


def is_option_name(name: str) -> bool:
    """Whether a name is that of one option among several, as `B`, `option_b` and `sol2` are."""
    return bool(re.fullmatch(r"(option|choice|answer|ending|sol|op)?[a-j\d]", key_of(name)))


def lists_right_answers(name: str) -> bool:
    """Whether a list in this column would be several right answers."""
    key = key_of(name)
    is_answer = key.removeprefix("expected") in ["", "text", "aliases", *ANSWERS]
    return is_answer and key not in _ITEM_LISTS


def sounds_like_answer(name: str) -> bool:
    return any(word in ANSWERS or word in CLASSES for word in words_of(name))


def is_record_keeping(name: str) -> bool:
    """Whether a name suggests an id, a remark, or what an earlier run answered and scored."""
    return not _RESULTS.isdisjoint(words_of(name))
