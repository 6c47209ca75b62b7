"""A Matplotlib figure as inline SVG that takes the page's font and follows its dark mode."""

import hashlib
import io
import re
import warnings
from xml.etree import ElementTree

from markupsafe import Markup
from matplotlib.figure import Figure

_COLOUR = re.compile(r"#([0-9a-f]{2})([0-9a-f]{2})([0-9a-f]{2})")
_FONT = re.compile(r"font-family:[^;]*;?|(?<=px) '[^;]*")  # the second is in Matplotlib 3.9's shorthand
_EXCESS_DIGITS = re.compile(r"(?<=\.\d\d)\d+")
_NOT_XML = re.compile("[\ufffe\uffff]")
_HREF = "{http://www.w3.org/1999/xlink}href"


def inline_svg(figure: Figure, kind: str) -> Markup:
    """`kind` becomes the element's class."""
    written = io.StringIO()
    with warnings.catch_warnings():
        # Text stays text, so the browser's fonts draw what Matplotlib's lack.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        figure.savefig(written, format="svg", dpi=200, transparent=True, metadata={"Date": None})
    root = ElementTree.fromstring(_NOT_XML.sub("\ufffd", written.getvalue()))
    # Ids are shared by a whole page or notebook, and one inside a hidden figure cannot be used.
    prefix = "s" + hashlib.sha256(written.getvalue().encode()).hexdigest()[:6]
    for element in list(root.iter()):
        element.tag = element.tag.rpartition("}")[2]
        element[:] = [child for child in element if not child.tag.endswith(("}style", "}metadata"))]
        element.tail = None
        if element.tag not in ("text", "tspan") or len(element):
            element.text = None
        element.attrib = _attributes(element, prefix)
    root.attrib = {"class": kind, "viewBox": root.attrib["viewBox"], "aria-hidden": "true"}
    return Markup(ElementTree.tostring(root, encoding="unicode"))


def _attributes(element: ElementTree.Element, prefix: str) -> dict[str, str]:
    found = dict(element.attrib)
    name, link = found.pop("id", None), found.pop(_HREF, None)
    if name and element.tag in ("path", "clipPath"):
        found["id"] = prefix + name
    if link:
        found["href"] = f"#{prefix}{link[1:]}" if link.startswith("#") else "".join(link.split())
    if "clip-path" in found:
        found["clip-path"] = found["clip-path"].replace("#", f"#{prefix}")
    if "d" in found:
        found["d"] = " ".join(_EXCESS_DIGITS.sub("", found["d"]).split())
    if "style" in found:
        found["style"] = _COLOUR.sub(_themed, _FONT.sub("", found["style"]))
    return found


def _themed(colour: re.Match[str]) -> str:
    """Greys run from the page's ink to its paper. Hues are lightened on a dark page, the darkest the most."""
    channels = [int(part, 16) for part in colour.groups()]
    if len(set(channels)) == 1:
        return f"color-mix(in srgb,var(--paper) {channels[0] / 2.55:.0f}%,var(--ink))"
    return f"color-mix(in srgb,{colour[0]},#fff calc(var(--dark)*{45 if max(channels) < 150 else 22}%))"
