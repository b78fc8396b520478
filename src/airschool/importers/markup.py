"""XML as Gazebo and MuJoCo read it, which is more leniently than the standard allows.

They take undeclared prefixes, `--` in comments, and a bare `&`, all of which real models have and Python's
own parser refuses. Nothing here expands an entity or follows a reference.
"""

import codecs
import re
from xml.etree.ElementTree import Element, SubElement

MAX_DEPTH = 200

_NAME = r"[\w:.\-]++"
_ATTRIBUTE = re.compile(rf"""\s*+({_NAME})\s*+=\s*+(?:"([^"]*+)"|'([^']*+)')""")
_TOKEN = re.compile(
    rf"""(?P<text>[^<]++)
    | <!\[CDATA\[(?P<raw>.*?)\]\]>
    | <!--.*?--> | <\?.*?\?> | <!(?!--|\[CDATA\[)[^<>]*+>?
    | </(?P<closing>{_NAME})\s*+>
    | <\s*+(?P<opening>{_NAME})(?P<attributes>(?:{_ATTRIBUTE.pattern})*+)\s*+(?P<empty>/)?>""",
    re.DOTALL | re.VERBOSE,
)
_ESCAPE = re.compile(r"&(?:(lt|gt|amp|quot|apos)|#([0-9]{1,6})|#x([0-9a-fA-F]{1,5}));")
_ESCAPED = {"lt": "<", "gt": ">", "amp": "&", "quot": '"', "apos": "'"}


class MarkupError(ValueError):
    """Its message follows the name of the file."""


def parse(content: bytes, most_elements: int) -> Element:
    """The first outermost element."""
    text = _decoded(content)
    stack = [Element("document")]
    pieces: list[str] = []  # of the text since the last tag
    place = elements = 0

    def malformed(fault: str) -> MarkupError:
        return MarkupError(f"is not well-formed XML: {fault}, in line {text.count('\n', 0, place) + 1}")

    while place < len(text):
        token = _TOKEN.match(text, place)
        if token is None:
            raise malformed("a tag is broken")
        parent = stack[-1]
        if token["opening"] or token["closing"]:
            _add_text(parent, " ".join(pieces))
            pieces.clear()
        if token["text"] or token["raw"]:
            pieces.append(token["raw"] or _unescaped(token["text"]))
        elif token["opening"]:
            pairs = _ATTRIBUTE.findall(token["attributes"])
            attributes = {name: _unescaped(double or single) for name, double, single in pairs}
            if len(attributes) < len(pairs):
                raise malformed("an attribute is given twice")
            element = SubElement(parent, token["opening"], attributes)
            if not token["empty"]:
                stack.append(element)
            elements += 1
            if elements > most_elements or len(stack) > MAX_DEPTH:
                raise MarkupError(f"is past the limit of {most_elements:,} elements, or {MAX_DEPTH} deep")
        elif token["closing"]:
            if len(stack) == 1 or token["closing"] != parent.tag:
                raise malformed(f"</{token['closing'][:60]}> closes nothing")
            stack.pop()
        elif token[0].startswith("<!ENTITY"):
            raise MarkupError("declares XML entities, which are refused: they can grow without limit")
        place = token.end()
    if len(stack) > 1 or not elements:
        raise malformed(f"<{stack[-1].tag[:60]}> is never closed" if elements else "there is no element")
    return stack[0][0]


def is_markup(content: bytes) -> bool:
    return _decoded(content).lstrip().startswith("<")


def _add_text(parent: Element, text: str) -> None:
    if len(parent):
        parent[-1].tail = text
    else:
        parent.text = text


def _decoded(content: bytes) -> str:
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return content.decode("utf-16", errors="replace")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        return content.decode("latin-1")


def _unescaped(text: str) -> str:
    def letter(escape: re.Match[str]) -> str:
        name, decimal, hexadecimal = escape.groups()
        return _ESCAPED[name] if name else chr(int(decimal) if decimal else int(hexadecimal, 16))

    return _ESCAPE.sub(letter, text)
