"""SVG elements as strings. All text passes through `escape`, so a name is never markup."""

import html
import re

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
    return element("title", escape(words)) if words else ""


def text(
    x: float, y: float, words: str, room: float | None = None, **style: str | float | None
) -> str:
    """One line, centred vertically on `y`. If it needs more than `room`, its middle is cut."""
    shown = words if room is None else shorten(words, room)
    content = escape(shown) + (tooltip(words) if shown != words else "")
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
