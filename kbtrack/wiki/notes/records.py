"""Reads a JSON or YAML file as a note whose paragraphs are the file's strings."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from kbtrack.wiki.notes.comments import may_have_comments, without_comments
from kbtrack.wiki.notes.layout import Layout, lay_out
from kbtrack.wiki.notes.note import RELATIONS, FieldLine, Note, Problem, WrittenStamp
from kbtrack.wiki.notes.outline import outline
from kbtrack.wiki.notes.parse import note_from_layout
from kbtrack.wiki.notes.properties import Properties, Property, fold_key
from kbtrack.wiki.notes.text import NEWLINE, Content, blank_lines
from kbtrack.wiki.notes.written_stamps import read_date

_PROPERTIES = {"verified", "verified-on", "historical", "updated", *RELATIONS}
"""At the top of a record these mean what a note's properties do, and are no prose."""
_JSON_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[{}\[\]]|[^\s,:{}\[\]"]++')
_YAML_OPENING = re.compile(r"""\A(?:[&!]\S+ +)*["']?""")
_FENCE = re.compile(r"`{3,}|~{3,}")
_DEEPEST = 100


@dataclass(frozen=True)
class _Value:
    field: str
    text: str
    line: int
    written: str = ""
    """For a string on several lines: those lines, from the one that `line` numbers."""
    is_string: bool = True


@dataclass
class _Collection:
    is_mapping: bool
    children: int = 0
    key: str = ""


@dataclass
class _Path:
    """Follows a stream of mappings, lists and scalars, to name the field of each scalar."""

    open: list[_Collection] = field(default_factory=list)

    def enter(self, is_mapping: bool) -> None:
        self.scalar("")
        self.open.append(_Collection(is_mapping))
        if len(self.open) > _DEEPEST:
            raise RecursionError

    def scalar(self, text: str) -> str | None:
        """The field that it is the value of. None for a key."""
        if self.open:
            inner = self.open[-1]
            inner.children += 1
            if inner.is_mapping and inner.children % 2:
                inner.key = text
                return None
        steps = (f".{c.key}" if c.is_mapping else f"[{c.children - 1}]" for c in self.open)
        return "".join(steps).removeprefix(".")


def _json_values(content: Content) -> Iterator[_Value]:
    json.loads(content.text)  # It gives no places, but tells what is wrong.
    path = _Path()
    for token in _JSON_TOKEN.finditer(content.text):
        if token[0] in ("{", "["):
            path.enter(token[0] == "{")
        elif token[0] in ("}", "]"):
            path.open.pop()
        else:
            is_string = token[0].startswith('"')
            text = json.loads(token[0]) if is_string else token[0]
            if (name := path.scalar(text)) is not None:
                yield _Value(name, text, content.line_at(token.start()), is_string=is_string)


def _yaml_values(content: Content) -> Iterator[_Value]:
    """From the parser's events, so that no alias is expanded and no tag is obeyed."""
    from ruamel.yaml import YAML, events

    path = _Path()
    for event in YAML(typ="base", pure=True).parse(content.text):
        if isinstance(event, events.CollectionStartEvent):
            path.enter(isinstance(event, events.MappingStartEvent))
        elif isinstance(event, events.CollectionEndEvent):
            path.open.pop()
        elif isinstance(event, events.AliasEvent):
            path.scalar("")
        elif (
            isinstance(event, events.ScalarEvent) and (name := path.scalar(event.value)) is not None
        ):
            start, end = event.start_mark.index, event.end_mark.index
            line, written = content.line_at(start), content.text[start:end]
            if event.style in ("|", ">"):
                line, written = line + 1, written.partition("\n")[2]
            yield _Value(name, event.value, line, _YAML_OPENING.sub("", written))


def _field_lines(value: _Value, start: int) -> Iterator[FieldLine]:
    """YAML changes only the white space between words, so counting words finds each line."""
    words, seen = [word.start() for word in re.finditer(r"\S+", value.text)], 0
    for number, line in enumerate(NEWLINE.split(value.written)):
        if seen < len(words) and (line.strip() or not number):
            yield FieldLine(
                start + (words[seen] if number else 0), value.line + number, value.field
            )
            seen += len(line.split())


def _paragraphs(text: str) -> str:
    """With no comment, and no open fence that could take in the next string."""
    text = text.encode(errors="replace").decode()  # JSON can spell half a surrogate pair.
    if not (may_have_comments(text) or _FENCE.search(text)):
        return text
    layout = lay_out(".txt", Content(text), 0)
    fences = (_FENCE.search(text, start) for start in layout.outline.unclosed_fences)
    return blank_lines(text, layout.comments) + "".join(f"\n{f[0]}" for f in fences if f)


def _read(path: str, name: str, values: list[_Value]) -> Note:
    texts, lines, entries, end = [], list[FieldLine](), dict[str, Property](), 0
    for value in values:
        key = fold_key(re.sub(r"\[\d+\]$", "", value.field))
        if key not in _PROPERTIES and not (value.is_string and value.text.strip()):
            continue
        texts.append(_paragraphs(value.text))
        start, end = end, end + len(texts[-1]) + 2
        lines += _field_lines(value, start)
        if key in _PROPERTIES and value.text != "null":
            entry = entries.get(key, Property(key, start, start, end - 2, (), ()))
            spans = (*entry.spans, (start, end - 2))
            entries[key] = replace(entry, values=(*entry.values, texts[-1]), spans=spans)
    content, properties = Content("\n\n".join(texts)), Properties(tuple(entries.values()))
    prose = Content(blank_lines(content.text, (s for e in entries.values() for s in e.spans)))
    layout = Layout(prose, outline(prose, 0, (), indented_code=False))
    note = note_from_layout(path, name, content, properties, layout)
    titles = (v.text for key in ("title", "name") for v in values if v.field == key and v.is_string)
    title = " ".join(without_comments(_paragraphs(next(titles, ""))).split())
    day, dated = read_date(properties.value("updated")), entries.get("updated")
    undated = "`updated` is no date of the form YYYY-MM-DD, so it does not count as a stamp."
    warnings = [Problem(dated.start, undated)] if dated and dated.values[-1] and not day else []
    return replace(
        note,
        warnings=[*note.warnings, *warnings],
        title=title or name.rpartition("/")[2],
        title_end=None,
        is_record=True,
        field_lines=lines,
        updated=WrittenStamp(dated.start, dated.end, date=day) if dated and day else None,
    )


def parse_record(path: str, name: str, file: Content) -> Note:
    from ruamel.yaml.error import YAMLError

    is_json = path.lower().endswith(".json")
    try:
        values = list(_json_values(file) if is_json else _yaml_values(file))
    except json.JSONDecodeError as error:
        line, problem = error.lineno, error.msg
    except (YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        line = mark.line + 1 if mark else 1
        problem = getattr(error, "problem", None) or str(error).partition("\n")[0]
    except RecursionError:
        line, problem = 1, f"it is nested more than {_DEEPEST} deep"
    else:
        return _read(path, name, values)
    errors = [Problem(0, f"It is not valid {'JSON' if is_json else 'YAML'}: {problem}.")]
    place = [FieldLine(0, line, "")]
    return Note(path, name, Content(""), name, errors=errors, is_record=True, field_lines=place)
