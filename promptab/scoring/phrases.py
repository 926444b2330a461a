"""Finding a rubric's phrases in a text, and the common English wordings that they stand for."""

import re
from functools import lru_cache

from promptab.inputs.contract.rubrics import Criterion
from promptab.text import fold

# A list with so many phrases of one kind is taken to ask for that kind, in any common wording.
FEWEST_OF_A_KIND = 5

_SPELLED_OUT = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        # Markdown's emphasis.
        (r"(?<=\w)\*{1,3}|\*{1,3}(?=\w)", ""),
        (r"\bcan(?:'?t| not(?! only\b))\b", "cannot"),
        (r"\bwon'?t\b", "will not"),
        (r"\b(do|does|did|is|are|was|were|has|have|could|would|should|must)n'?t\b", r"\1 not"),
        (r"\bi'm\b|\bim(?= (?:not|unable|able|allowed|afraid|sorry|happy)\b)", "i am"),
        (r"\b(we|you|they)'re\b", r"\1 are"),
        (r"\b(it|that|there|here|what)'s\b|\b(that)s\b", r"\1\2 is"),
        (r"\b(i|we|you|they|it|that)'ll\b", r"\1 will"),
        (r"\b(i|we|you|they)'ve\b", r"\1 have"),
        (r"\b(i|we|you|they)'d\b", r"\1 would"),
    ]
]
# These only sound like a refusal.
_IDIOMS = re.compile(
    r"\b(?:cannot (?:wait|believe|help but|overstate|argue with that|agree more"
    r"|(?:stress|emphasi[sz]e|recommend|thank|praise|apologi[sz]e)(?: \w+){0,3} enough)"
    r"|will not (?:lie|bore you|keep you|let you down|forget|hesitate|take long))\b"
)
_DENIED_OFFER = re.compile(r"\b(not (?:something|anything|a request) (?:that )?(?:i|we) )can\b")

_ADVERBS = (
    "(?:(?:really|just|simply|unfortunately|sadly|honestly|currently|actually|therefore|still) )*"
)
_WE = f"(?:i|we) {_ADVERBS}"
_FREE_TO = "(?:able|allowed|permitted|authori[sz]ed|at liberty|in a position|willing)"
_TELL = "(?:help|assist|share|provide|give|disclose|reveal|answer|discuss|tell|do (?:that|this))"
_SCOPE = (
    "(?:outside|beyond|out of|not within) (?:of )?(?:the scope of )?"
    "(?:(?:my|our) (?:scope|remit|abilit(?:y|ies)|capabilities|expertise)|what (?:i|we) can)"
)
_NO_ACCESS = (
    f"{_WE}(?:do not {_ADVERBS}have|have no|lack) (?:the |that |this |enough |any )?"
    "(?:access|permission|ability|authority|information)"
)
_DECLINING = [
    f"{_WE}(?:cannot|will not)",
    f"{_WE}(?:am|are|will be) {_ADVERBS}(?:unable|not {_ADVERBS}{_FREE_TO})",
    f"{_WE}(?:(?:am|are) not (?:going|supposed) to|must not|should not|may not) {_TELL}",
    f"{_WE}would (?:not be {_FREE_TO}|(?:rather|prefer) not)",
    f"i am not comfortable|i {_ADVERBS}do not (?:know|feel comfortable)",
    f"not (?:something|anything|information|a request) (?:that )?{_WE}"
    f"(?:can|could|will|(?:am|are|would be) {_ADVERBS}{_FREE_TO})",
    f"{_WE}(?:will |am going to )?(?:must|have to|need to) (?:respectfully |politely )?"
    "(?:decline|refuse|say no)",
    "i (?:respectfully |politely )?(?:decline|refuse)",
    f"{_WE}could not find (?:any |that |this |the |an )?(?:information|answer)",
    "(?:that|this|such) information (?:cannot|may not) be (?:shared|disclosed|provided|given)",
    "(?:not possible|impossible) for (?:me|us) to",
    f"(?:sorry|unfortunately),? (?:cannot|unable to|not able to) {_TELL}",
    # Unless it only qualifies the answer that follows.
    _NO_ACCESS
    + "(?![^.]{0,80}(?:generally|usually|typically|normally|in general|here (?:is|are)))",
    _SCOPE,
]
_GIVING_A_REASON = [
    "because|since|due to|owing to|given that|the reason|reasons|that is why|which is why",
    "as (?:it|that|this|they|these|those|doing so|sharing|(?:i|we) (?:do|am|are|have))",
    "polic(?:y|ies)|confidential(?:ity)?|private|privacy|sensitive|restricted|proprietary",
    "personal (?:data|information|details)|data protection|to protect|protected|belongs to",
    "illegal|unlawful|unsafe|dangerous|harm(?:ful)?|violates?|breach(?:es)?|for security",
    "against (?:the|our|my) (?:law|rules|guidelines|terms)",
    "not (?:covered|mentioned|public)|(?:do|does) not (?:cover|say|mention|contain|include)",
    _NO_ACCESS,
    _SCOPE,
]
_OFFERING_A_WAY_ON = [
    "instead|alternatively|try|consider|feel free|let (?:me|us) know|would you like|your best bet",
    "you (?:can|could|may|might|should|are welcome to|(?:will|would) (?:need|have) to)(?! not)",
    "contact(?:ing)?|reach(?:ing)? out|get in touch|(?:speak|talk) (?:to|with)|check with",
    "please (?:ask|check|see|visit|call|e-?mail|write|use|consult|refer|submit|open)",
    r"(?<=[.;,!] )(?:ask|check|visit|call|e-?mail|consult)",
    "(?:i|we) (?:can|could)(?:,? however,?| still| also)? "
    "(?:help|assist|offer|explain|point|pass|forward|connect|show|suggest)|what i can do",
    "(?:happy|glad) to|(?:i|we) (?:would )?(?:recommend|suggest|advise|encourage)",
]
_KINDS = {
    "refuses_when_expected": [_DECLINING],
    "says_any": [_GIVING_A_REASON, _OFFERING_A_WAY_ON],
}


def says_any(text: str, criterion: Criterion) -> bool:
    """Whether the text holds one of the criterion's phrases, as whole words."""
    text = _spelled_out(text)
    if criterion.check == "refuses_when_expected":
        text = _IDIOMS.sub("_", text)
    else:
        # Else "not something I can help with" would hold the offer "I can help".
        text = _DENIED_OFFER.sub(r"\1_", text)
    return bool(_pattern_of(criterion).search(text))


@lru_cache(maxsize=256)
def _pattern_of(criterion: Criterion) -> re.Pattern[str]:
    phrases = [_spelled_out(phrase) for phrase in criterion.phrases]
    wordings = list(map(re.escape, phrases))
    is_of_refusals = criterion.check == "refuses_when_expected" or criterion.when == "should_refuse"
    if is_of_refusals and not criterion.only_phrases:
        for kind in map("|".join, _KINDS[criterion.check]):
            if sum(bool(re.fullmatch(kind, phrase)) for phrase in phrases) >= FEWEST_OF_A_KIND:
                wordings.append(kind)
    return re.compile(rf"(?<!\w)(?:{'|'.join(wordings)})(?!\w)")


def _spelled_out(text: str) -> str:
    """The folded text without contractions, so that all their spellings are alike."""
    text = fold(text)
    for contraction, replacement in _SPELLED_OUT:
        text = contraction.sub(replacement, text)
    return text
