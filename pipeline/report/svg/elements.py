"""SVG elements as strings. All text passes through `escape`, so a name is never markup."""

import html
import re
from collections import Counter
from collections.abc import Iterable

# Okabe and Ito's palette, which stays distinct under the common colour deficiencies.
BLUE = "#0072b2"
ORANGE = "#e69f00"
VERMILION = "#d55e00"
GREEN = "#009e73"
SKY = "#56b4e9"
INK = "#1d2733"
MUTED = "#566270"
GREY = "#a9b2bc"
GRID = "#e7eaee"
WHITE = "#fff"

FONT_SIZE = 12
_WIDTHS = {
    **dict.fromkeys(" .,:;/|'!ijlft", 3.5),
    **dict.fromkeys("r-()*", 4.5),
    **dict.fromkeys("ABCDEFGHKNOPQRSTUVXYZw&", 9.0),
    **dict.fromkeys("mMW%@…", 11.0),
}
"""Arial's letters in pixels, where they are far from the usual 7."""
_CONTEXT = 4
"""The letters kept around the part in which long names differ."""
_FIRST_IDEOGRAPH = "\u2e80"
_NOT_XML = re.compile("[\x00-\x1f\x7f\ud800-\udfff\ufffe\uffff]")


def escape(text: str) -> str:
    return html.escape(_NOT_XML.sub("\ufffd", text))


def element(name: str, content: str = "", **attributes: str | float | None) -> str:
    """`content` is markup. Underscores in the attributes' names become hyphens."""
    pairs = "".join(
        f' {key.replace("_", "-")}="{_attribute(value)}"'
        for key, value in attributes.items()
        if value is not None
    )
    return f"<{name}{pairs}>{content}</{name}>" if content else f"<{name}{pairs}/>"


def _attribute(value: str | float) -> str:
    return escape(value) if isinstance(value, str) else f"{round(value, 2):g}"


def tooltip(words: str | None) -> str:
    """It alone may have several lines."""
    return element("title", "\n".join(map(escape, words.split("\n")))) if words else ""


def text(
    x: float, y: float, words: str, room: float | None = None, **style: str | float | None
) -> str:
    """One line, centred vertically on `y`. If it needs more than `room`, its middle is cut."""
    shown = words if room is None else shorten(words, room)
    return label(x, y, shown, words, **style)


def label(x: float, y: float, shown: str, whole: str, **style: str | float | None) -> str:
    """A line that may be short for `whole`, which it then gives on hover."""
    content = escape(shown) + (tooltip(whole) if shown != whole else "")
    return element("text", content, x=round(x), y=round(y + FONT_SIZE / 3), **style)


def shifted(content: str, x: float, y: float) -> str:
    return element("g", content, transform=f"translate({x:.0f} {y:.0f})")


def text_width(words: str) -> float:
    """An estimate, since the reader's browser chooses the font."""
    return sum(_WIDTHS.get(letter, 7 if letter < _FIRST_IDEOGRAPH else 13) for letter in words)


def shorten(words: str, room: float) -> str:
    """Cut the middle, because related names tend to differ at their ends."""
    if text_width(words) <= room + 0.5:
        return words
    keep = min(len(words), int(room / 3))
    while True:
        keep -= 1
        short = f"{words[: keep - keep // 2]}…{words[len(words) - keep // 2 :]}"
        if keep <= 2 or text_width(short) <= room:
            return short


def shorten_apart(names: Iterable[str], room: float) -> dict[str, str]:
    """A short form of each name, no two alike: names that would be keep the part that differs."""
    short = {name: shorten(name, room) for name in names}
    for alike, n in Counter(short.values()).items():
        if n > 1:
            group = [name for name in short if short[name] == alike]
            start = _shared_start(group)
            shared_end = _shared_start([name[start:][::-1] for name in group])
            for name in group:
                part = name[max(start - _CONTEXT, 0) : len(name) - shared_end + _CONTEXT]
                short[name] = shorten(f"{name[:_CONTEXT]}…{part}…", room)
    repeated = Counter(short.values())
    for place, name in enumerate(short, start=1):
        if repeated[short[name]] > 1:
            short[name] = f"{shorten(name, room - text_width(f' ({place})'))} ({place})"
    return short


def _shared_start(names: list[str]) -> int:
    differing = (k for k, letters in enumerate(zip(*names, strict=False)) if len(set(letters)) > 1)
    return next(differing, min(map(len, names)))
