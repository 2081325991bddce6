"""What a sentence is about, and how firmly it speaks, as far as single words tell."""

from __future__ import annotations

import re
from collections.abc import Collection
from enum import Enum, auto


def _words(choices: str) -> re.Pattern[str]:
    """Choices are apart by `|` and any white space; `~` stands for a space."""
    return re.compile(rf"\b(?:{''.join(choices.split()).replace('~', ' +')})\b", re.IGNORECASE)


GATE = _words(r"""
    requir\w+|needs?|needed|(?:un)?gat(?:e|es|ed|ing)|(?:un)?support(?:s|ed)?|accepts?|takes?
    |refus\w+|rejects?|rejected|declines?|pass(?:es)?|admits?|allows?|eligible|qualif\w+
    |(?:un)?available|usable|capabilit\w+|\w+_capability\w*|is_supported|can_implement
    |architectures?|(?:limited|restricted|confined|tied)~to|checks?|guard\w*|inspects?|asserts?|insists?
    |looks?~(?:for|at)|tests~(?:for|the|whether)|demands?|wants|floor|minimum|unconditional\w*|depends?~on|(?<=-)(?<!weight-)only|exclusive\w*|works?
    """)
WINS = _words(
    r"""
    (?<!match-)wins?|winners?|winning|won|select(?:s|ed)?|pick(?:s|ed)?|choice|choos\w+|chosen|gets?|got
    |fall(?:s|ing)?[~-]?back|fallbacks?|falls?~(?:through|to)|defaults?|use[sd]?|using|lands?
    |rout(?:e|es|ed)|serv(?:e|es|ed|ing)|ends?~up|go(?:es)?~(?:to|through)|handle[sd]?|reach\w*
    |dispatch(?:es|ed)|takes~over|prefer(?:s|red)?|beats?|los(?:es?|ing)~to|opt-in|shadow\w+
    |unreachable|(?:runs?|running)~(?:\S+~){0,4}(?:through|via|with)|expect|rel(?:y|ies)~on
    |kicks~in|forced?|workhorse|resolves?~to|hits?|switch(?:es)?~to|drops?~(?:down~)?to|given
    """.replace("[~-]", "[\\x20-]")
)
RUNS_ON = _words(r"(?:runs?|running)~(?:only~)?(?:on|from|anywhere|everywhere)")
RELATIVE = _words(r"""
    ahead|before|after|behind|preced\w+|follow(?:s|ed)?|outranks?|above|below|then|between
    |priorit\w+|order(?:ed)?|in~front|earlier|later
    """)
ADJACENT = _words(
    r"(?:right|just|directly|immediately)~(?:after|before|behind|ahead|above|below)|next"
)
FIRST = _words(r"first(?!-)|heads?|leads|(?:at|on)~(?:the~)?top|tops|(?:starts|begins|opens)~with")
LAST = _words(
    r"last(?![\x20-](?:resort|week|month|year|time|night))|final|bottom|(?:ends|closes)~with"
)
POSITION = _words(r"""
    index|indices|indexes|position|slot|(?:second|third|fourth|fifth|sixth|seventh|eighth)(?!-)
    """)
LISTED = _words(r"registr\w+|registered|list(?:s|ed)?|candidates?|entry|entries")
COUNT = _words(r"""
    (?:\d\d?|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|thirteen|single|no)
    ~(?:\w+~){0,2}(?:entry|entries|kernels?|candidates?|class(?:es)?)|empty
    """)
MEMBER = _words(r"""
    (?:is|are|not|appears?|sits?|lives?)~(?:\w+~)?in|listed|registered|members?|contains?|includes?
    |has|have|holds|lists|among|one~of|missing|absent|puts
    """)
SOLE = _words(r"""
    (?<!-)(?:only|sole|single|(?:the|just|exactly)~one|no~other)
    ~(?:\w+~){0,2}(?:kernel|choice|option|candidate|entry)
    """)
FORM = _words(r"dict|dictionary|keyed|mapping|maps")
TRIED_IN_ORDER = _words(r"""
    first-match\w*|first~match\w*|in~(?:this~|that~|list~)?order|tried|tries|priority|preference
    |iterates|walks|first~(?:kernel|one|entry|candidate)
    """)
COST = _words(r"""
    memory|dequant\w*|weight-only(?!~\w*(?:fp|int)\d)|throughput|slow\w*|fast\w*|storage|native\w*|costs?|upcasts?
    |speed\w*|latency|tokens/s
    """)
LOCATION = _words(
    r"lives?|defined|declared|found~in|located|implemented~in|see|sits?~in|(?:is|are)~in"
)
UNGATED = _words(r"""
    ungated|unguarded|no~(?:\w+~)?(?:architecture|hardware|capability|gates?)|(?:never|not)~check\w*|unchecked
    """)
NECESSARY = _words(r"""
    requir\w+|needs?|demands?|wants|insists?|minimum|floor|at~least|gate[sd]?|starts?~at
    """)
EXHAUSTIVE = _words(r"""
    (?<!weight-)only|just|no(?:thing|where)~(?:else|but|more)|no~other|exactly|solely|alone|entire|exclusive\w*|enough|suffic\w+
    |smallest|largest|(?:limited|restricted|confined)~to|whenever|as~(?:long|soon)~as|all~(?:it|they)~needs?
    """)
ANY_LAYER = _words(
    r"can_implement|unconditional\w*|(?:any|every|all)~(?:layers?|configs?)|anything"
)
SOFTWARE = _words(r"""
    install\w*|packages?|import\w*|librar(?:y|ies)|wheels?|toolkit|compilers?|nvcc|ninja|cubins?
    |jit|(?-i:PATH)|bare|environment|variables?
    """)
LACKING = _words(r"without|no|not|missing|lacks?|lacking|absent|bare")
TOOLS = _words(r"toolkit|compilers?|jit|(?-i:PATH)|toolchain|build~tools?")
NEGATION = _words(r"""
    not|no|nobody|never|neither|nor|none|cannot|\w+n't|without|wrong\w*|false|untrue|incorrect\w*|myth
    |mistaken\w*|rarely|seldom|unless|opt-in|unreachable|shadowed|loses?|instead~of|rather~than
    """)
PRONOUN = re.compile(
    r"\W{0,4}(?:(?:on|for|with|but|and|so|there)\b(?:,| [^ ]{1,20}){0,3} )?"
    r"(?:its?|they|their|both|neither|either|(?:this|that|the|these|those)(?: two)? "
    r"(?:kernel|class)(?:e?s)?)\b(?! (?:is|was) \w+ (?:to|that)\b)",
    re.IGNORECASE,
)
_MACHINES = r"(?:cards?|gpus?|devices?|nodes?|box(?:es)?|machines?|hardware|parts?|generations?)"
THERE = _words(rf"""
    there(?!~(?:is|are|was|were)\b|')|here|on~(?:it|them)
    |(?:the~same|those|these|that|this|such)~{_MACHINES}
    """)
HERE = _words(rf"here|(?:these|this)~{_MACHINES}")
ANYWHERE = _words(rf"""
    (?:any|every|else)where|in~general|regardless|whatever~the|otherwise|the~rest
    |(?:all|any|every|other|older|newer|most|no)~(?:\w+~)?{_MACHINES}
    """)
THE_REST = _words(rf"""
    elsewhere|(?:every|any)(?:thing|where|one)~else|otherwise|the~(?:rest|others)
    |(?:other|consumer|gaming|remaining)~{_MACHINES}
    """)
LIKEWISE = re.compile(
    r"(?i)\b(?:likewise|ditto|same (?:for|on|with|goes|here|story|thing))\b"
    r"|\b(?:too|as well|the same|either)\W*\Z|\A\W*(?:(?:so|nor|neither) (?:do|does|is|are)|same)\b"
    r"|\A\W*(?:and|what about) .{0,40}\?"
)
_SEVERAL = r"""
    the(?:y|m|ir)|the~(?:former|latter)|both|n?either|(?:all|none|each)~of
    |all~(?:two|three|four)|(?:\A|(?<=of\x20)|(?<=between\x20))the~(?:two|three|four)
    """
STAMP = _words(r"verified|checked|read|confirmed|validated|reviewed|audited|tested|updated|as~of")
PLURAL = _words(rf"{_SEVERAL}|these|those")
REFERS = _words(rf"(?<!on\x20)(?:its?|{_SEVERAL})|th(?:is|at)~(?:kernel|class)")
THE_LIST = _words(r"(?:the|its|this)~(?:(?:cuda|rocm|xpu|cpu|candidate|kernel)~)?(?:registry|list)")
COMPARED = re.compile(r"(?i)\b(?:as|(?:un)?like|versus|vs\.?|compared \w+) (?:(?:on|the|an?) )*\Z")
BY_MEANS_OF = re.compile(r"(?i)\b(?:by|via|through|with|to|into|of) +(?:(?:the|an?|plain) +)?\Z")
ORDERED = _words(r"order|priorit\w+|preference|ranking|tried|tries|first~to~last|chain")
FAILING = _words(r"fail\w*|reject\w*|refus\w+|crash\w*|unsupported|errors?|nothing|raises?|dies")
RUNNING = _words(rf"""
    (?:load|start|run|work|serve|boot)s?|(?:un)?support\w*|(?:un)?available|usable|kernels?|can
    |can't|cannot|won't|needs?|requires?|fine|yes|{FAILING.pattern}
    """)
NO_KERNEL = _words(r"no~(?:\w+~)?(?:kernels?|entry|entries)")
WHICH_KERNEL = _words(
    r"(?:the|an?|its)~(?:\S+~){1,3}(?:kernel|backend|implementation)|same|likewise"
)
KINDS = {
    "native": _words(r"native\w*|tensor~cores?|full~speed|accelerat\w+|(?:real|true)~\w*fp\d"),
    "weight-only": _words(r"weight-only(?!~\w*(?:fp|int)\d)"),
    "emulated": _words(r"emulat\w+"),
}
"""The words for each kind of cost."""
FIELDS = {
    "group_size": _words(r"group[\x20_-]?siz\w+|groups?~of|g\d+|channel-?wise"),
    "act_type": _words(r"activations?|act_type|dtypes?|b?float(?:16|32)|[bf][fp](?:16|32)|half"),
    "activation_quant_key": _words(r"activations?|activation_quant_key|per-(?:token|tensor)"),
    "act_dtype": _words(r"activations?"),
    "dtype": _words(r"inputs?|\w*dtypes?|b?float16|[bf][fp]16|half"),
    "out_": _words(r"outputs?|out_d?type|dtypes?|b?float16|[bf][fp]16"),
    "weight_type": _words(r"(?:weight|quant)[\x20_]types?|uint\d\w*|\d-bit|int\d~weights"),
    "weight_quant_key": _words(r"weight_quant_key|scales?|per-(?:channel|tensor)"),
    "zero_points": _words(r"zero[\x20_-]points?|a?symmetric"),
    "g_idx": _words(r"g_idx|act[\x20_-]order|desc_act|reordering"),
    "input_symmetric": _words(r"a?symmetric"),
    "static": _words(r"static|dynamic"),
    "shape": _words(r"shapes?|divisible|multiples?~of|dimensions?|align\w+|(?-i:[NK])|features"),
}  # fmt: skip
"""The words for a layer's fields, by a part of the field's name."""

_IT = _words(r"its?|th(?:e|is)~(?:kernel|class|gate)")
_CAPABILITY = _words(r"capabilit\w+|is_supported|can_implement")
_NOT_FACT = _words(r"""
    history|changelog|myths?|misconceptions?|outdated|obsolete|superseded|propos\w+|wish\w*
    |old~(?:notes|behaviou?r|order|lists?)|hypothetical\w*|what~if|fork|our~patch(?:es)?
    """)
_PAST = _words(r"""
    used~to|formerly|previously|originally|historically|back~(?:in|then)|at~the~time
    |(?:in|on)~(?:older|earlier|old|previous)~(?:releases|versions|vllm)
    |(?:until|before|prior~to|up~to)~(?:vllm~|release~|version~)?v?0\.\d+
    """)
_PRESENT = _words(r"now|today|still|currently|nowadays|these~days|since")
_DOUBT = _words(r"""
    was|were|had|once|old|former|removed|renamed|dropped|deleted|gone|replaced|if|whether|suppose
    |would|could|should|might|may|will|propos\w+|plan(?:s|ned)?|hypothetical\w*|imagine|todo
    |claim(?:s|ed)|thought|assumed?|believed?|said|typo|misspel\w+|fork|patch(?:ed)?|example
    |our~(?:branch|build|tree|copy)
    """)
_DENIAL = re.compile(
    r"\b(?:wrong|false|untrue|incorrect|myth|outdated|stale|any ?more|no longer|not (?:true|so)"
    r"|(?:is|was) (?:gone|removed|dropped|reworded|replaced))\b"
)
_VERSION = re.compile(r"(?<![\w.])v?(0\.\d\d)(?:\.\d+)?\b")


class Stance(Enum):
    ASSERTED = auto()
    HEDGED = auto()
    """Conditional, reported or tied to another release: never called broken."""
    DENIED = auto()
    PAST = auto()
    """About how things were, which no new release changes."""


def is_question(text: str) -> bool:
    return text.rstrip().endswith("?")


def names_field(text: str) -> bool:
    return any(words.search(text) for words in FIELDS.values())


def of_a_kernel(text: str) -> bool:
    """Whether words under a kernel's heading are about it, as `Needs Hopper.` is."""
    opening = " ".join(text.split()[:2])
    aspects = (SOFTWARE, UNGATED, _IT, _CAPABILITY)
    return (
        any(words.search(text) for words in aspects)
        or any(words.search(opening) for words in (GATE, WINS, FIRST, LAST, EXHAUSTIVE))
        or names_field(text)
    )


def is_past(text: str) -> bool:
    past = _PAST.search(text)
    if past and past[0].lower().startswith("used"):  # "is used to choose" is no history.
        before = text[max(0, past.start() - 12) : past.start()]
        if re.search(r"\b(?:is|are|be|been|being|gets?) +\Z", before):
            return False
    return bool(past) and not _PRESENT.search(text)


def stance(text: str, start: int, end: int, releases: Collection[str], labels: str = "") -> Stance:
    """How a sentence, without its quotations, means the words between two offsets.

    `releases` are the version numbers under which it still speaks of the revision checked, and
    `labels` the headings above it.
    """
    if is_past(text) or is_past(f"{labels} {text}"):
        return Stance.PAST
    clause = re.split(r"[;:]|, (?:but|and|so) ", text[:start])[-1] + text[start:end]
    if NEGATION.search(clause) or _DENIAL.search(text, end):
        return Stance.DENIED
    if _PAST.search(text) or _DOUBT.search(text, 0, end) or is_question(text):
        return Stance.HEDGED
    framed = _PAST.search(labels) or _NOT_FACT.search(labels) or _is_dated(labels, releases)
    return Stance.HEDGED if framed or _is_dated(text, releases) else Stance.ASSERTED


def _is_dated(text: str, releases: Collection[str]) -> bool:
    others = (text[: v.start()].lower() for v in _VERSION.finditer(text) if v[1] not in releases)
    return any(not re.search(r"(?:since|from)(?: vllm)? *\Z", lead[-20:]) for lead in others)
