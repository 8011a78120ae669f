"""The links between a results folder's pages.

Stages write their pages in any order, and a partial run leaves some out. So a page is stored with
these links hidden, and each is shown as the pages are published, if its target is among them.
"""

import re
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from panelgrove.cache.digest import bytes_digest

if TYPE_CHECKING:
    from panelgrove.cache.export import _Output

_LINK = re.compile(rb'(<a class="page" href="(\w+\.html)(?:#(\w+))?")(?: hidden)?>')


def with_links(outputs: "dict[str, _Output]") -> "dict[str, _Output]":
    """The outputs, with each page linked to the others, and described by its new digest."""
    pages = {name: bytes(out.content()) for name, out in outputs.items() if name.endswith(".html")}

    def shown_if_there(link: re.Match[bytes]) -> bytes:
        opening, file, place = link.groups()
        target = pages.get(file.decode())
        there = target is not None and (not place or b'<section id="%s"' % place in target)
        return opening + (b">" if there else b" hidden>")

    linked = dict(outputs)
    for name, stored in pages.items():
        page = _LINK.sub(shown_if_there, stored)
        about = outputs[name].description | {"digest": bytes_digest(page)}
        linked[name] = replace(outputs[name], description=about, content=partial(bytes, page))
    return linked
