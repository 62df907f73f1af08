"""An SVG file as a tree that refers to nothing outside itself."""

import gzip
import re
import zlib
from pathlib import Path

from lxml import etree

SVG_SUFFIXES = (".svg", ".svgz")
MAX_BYTES = 10 * 2**20
MAX_ELEMENTS = 100_000

_GZIP = b"\x1f\x8b"
_INSIDE = re.compile(r"#[^/\\]*\Z|data:[\w/+;=-]*,")

Element = etree._Element


def read_svg(path: Path) -> Element:
    """Raises `ValueError` with the reason for a file that is no SVG, or is past a limit."""
    with path.open("rb") as file:
        try:
            source = (gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == _GZIP else file).read(
                MAX_BYTES + 1
            )
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise ValueError(f"its compression is damaged: {error}") from error
    if len(source) > MAX_BYTES:
        raise ValueError(f"it has more than {MAX_BYTES // 2**20} MiB of source")
    # Illustrator's entities are internal. libxml2 limits their expansion, and nesting to 256.
    parser = etree.XMLParser(
        resolve_entities="internal",  # type: ignore[arg-type]
        remove_comments=True,
        remove_pis=True,
    )
    try:
        root = etree.fromstring(source.lstrip(), parser)
    except etree.XMLSyntaxError as error:
        raise ValueError(f"not valid XML: {error.msg}") from error
    if tag_of(root) != "svg":
        raise ValueError(f"its root element is <{tag_of(root)}>, not <svg>")
    for count, element in enumerate(root.iter("*")):
        if count == MAX_ELEMENTS:
            raise ValueError(f"it has more than {MAX_ELEMENTS:,} elements")
        for name, value in element.items():
            if str(name).endswith("href") and not _INSIDE.match(str(value).strip()):
                del element.attrib[str(name)]
    return root


def tag_of(element: Element) -> str:
    return element.tag.rpartition("}")[2]
