"""All that is taken from an SVG file before a network sees it: Algorithm 1, and a description."""

from pathlib import Path
from typing import NamedTuple

from common.data.regions import Array
from common.svg.document import Element, read_svg, tag_of
from common.svg.raster import Raster, rasterize
from projects.mner_svg.structure import Structure, describe_structure

_MOST_CHARACTERS = 200  # of each of a file's own texts
_MOST_COLOURS = 4
_SPOKEN = {"Rect": "rectangle", "SimpleLine": "line"}


class Reading(NamedTuple):
    raster: Raster
    structure: Array
    description: str


def read_source(path: Path) -> Reading:
    root = read_svg(path)
    raster, structure = rasterize(root), describe_structure(root)
    return Reading(raster, structure.vector, _describe(root, structure))


def _describe(root: Element, structure: Structure) -> str:
    """Stored knowledge is keyed by this wording. The file's name may hold a label: never use it."""
    facts = []
    for tag, heading in (("title", "title"), ("desc", "description"), ("text", "text")):
        texts = ("".join(map(str, e.itertext())) for e in root.iter("*") if tag_of(e) == tag)
        if words := " ".join(" ".join(dict.fromkeys(texts)).split())[:_MOST_CHARACTERS]:
            facts.append(f'{heading} "{words}"')
    shapes = [
        f"{count} {_SPOKEN.get(kind, kind.lower())}{'s' * (count > 1)}"
        for kind, count in structure.shapes.most_common()
    ]
    facts.append(", ".join(shapes) or "no shapes")
    if colours := [name for name, _ in structure.colours.most_common(_MOST_COLOURS)]:
        facts.append(f"in {', '.join(colours)}")
    return "; ".join(facts)
