"""Text to tokens, by R's lexical rules."""

import re
from typing import NamedTuple

from fedfit_common.formula.limits import MAX_TOKENS
from fedfit_common.formula.syntax import Flaw

BARE_NAME = re.compile(r"(?:[^\W\d_]|\.(?![0-9]))[\w.]*")
RESERVED = frozenset({
    "TRUE", "FALSE", "Inf", "NaN", "NA", "NULL", "if", "else", "for", "in", "while", "repeat", "break", "next",
    "function",
})  # fmt: skip
ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "\\": "\\", '"': '"', "'": "'", "`": "`"}

_TOKEN = re.compile(
    rf"""(?P<space>\s+)
    |(?P<number>\??(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?L?)
    |(?P<word>{BARE_NAME.pattern})
    |(?P<text>"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+')
    |(?P<backticked>`(?:[^`\\]|\\.)*+`)
    |(?P<symbol>%\S*?%|\*\*|&&|\|\||::|[=!<>]=|[-+*/^:~(),=!<>&|])""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|.)", re.DOTALL)
_SURROGATE = re.compile("[\ud800-\udfff]")


class Token(NamedTuple):
    kind: str
    value: str
    position: int

    def is_symbol(self, symbol: str) -> bool:
        return self.kind == "symbol" and self.value == symbol


def tokenize(text: str) -> list[Token]:
    """The tokens of `text`, closed by one of kind "end"."""
    if undecodable := _SURROGATE.search(text):
        raise Flaw("This character is not valid Unicode. Check the terminal's encoding.", undecodable.start())
    tokens: list[Token] = []
    position = 0
    while position < len(text):
        found = _TOKEN.match(text, position)
        if found is None:
            raise Flaw(_describe_stray(text[position]), position)
        if found.lastgroup != "space":
            tokens.append(_token(str(found.lastgroup), found[0], position))
        if len(tokens) > MAX_TOKENS:
            raise Flaw(f"This is too long: the limit is {MAX_TOKENS:,} names, numbers and operators.", position)
        position = found.end()
    return [*tokens, Token("end", "", len(text))]


def _token(kind: str, source: str, position: int) -> Token:
    if kind in ("text", "backticked"):
        value = _ESCAPE.sub(lambda escape: _unescape(escape[1], position + 1 + escape.start()), source[1:-1])
        if kind == "backticked" and not value:
            raise Flaw("A name cannot be empty.", position)
        return Token(kind, value, position)
    return Token(kind, "^" if source == "**" else source, position)


def _unescape(code: str, position: int) -> str:
    if code in ESCAPES:
        return ESCAPES[code]
    if len(code) > 1 and (point := int(code[1:], 16)) <= 0x10FFFF and not 0xD800 <= point <= 0xDFFF:
        return chr(point)
    raise Flaw("This escape is unknown. Write a backslash as \\\\.", position)


def _describe_stray(character: str) -> str:
    if character in "\"'`":
        return f"This {character} is never closed."
    if character == "?":
        return "In a plan, ? leaves a number open, and goes before an example of it, as in ?50."
    if character in "\u2018\u2019\u201c\u201d":
        return 'Use straight quotes, as in "text".'
    return f"The character {character!r} has no meaning here. Put a column's name in backticks if it holds one."
