"""V_struct (section 3.1.2): what an SVG's source says of its drawing, as a fixed-length vector.

Nothing in it changes when the drawing is scaled, minified or written with relative commands:
counts are of parsed shapes and segments, and lengths are shares of the drawing's own extent.
"""

import colorsys
import io
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import svgelements as svg
from lxml import etree

from common.data.regions import Array
from common.svg.document import Element, tag_of

SHAPES = ("Path", "Rect", "Circle", "Ellipse", "SimpleLine", "Polyline", "Polygon")
TAGS = (
    "text",
    "image",
    "use",
    "g",
    "linearGradient",
    "radialGradient",
    "clipPath",
    "mask",
    "filter",
)
SEGMENTS = ("Move", "Line", "QuadraticBezier", "CubicBezier", "Arc", "Close")
HUES = ("red", "orange", "yellow", "green", "cyan", "blue", "purple", "pink")
COLOURS = ("black", "grey", "white", *HUES)
STRUCTURE_SIZE = len(SHAPES) + len(TAGS) + len(SEGMENTS) + 2 + 19 + 3 + 3 + len(COLOURS)

_HUE_ENDS = (15, 45, 70, 165, 195, 255, 290, 345)
_STEPS = np.linspace(0, 1, 9)


@dataclass(frozen=True)
class Structure:
    shapes: Counter[str]
    colours: Counter[str]
    """How many fills and strokes have each of `COLOURS`."""
    vector: Array
    """`[STRUCTURE_SIZE]`, each value about 0 to 1."""


def describe_structure(root: Element) -> Structure:
    if root.get("viewBox"):  # then the page's size, often 1em, says nothing of the drawing
        root.attrib.update({"width": "100", "height": "100"})
    for path in root.iter("{*}path"):
        if not path.get("d", "").lstrip().startswith(("M", "m")):
            path.set("d", "")  # the standard draws nothing of it; the path library would raise
    # With the transforms left unapplied, a shape keeps its kind whatever is done to it.
    parsed = svg.SVG.parse(io.BytesIO(etree.tostring(root)), reify=False)
    shapes = [s for s in parsed.elements() if isinstance(s, svg.Shape) and _is_visible(s)]
    segments = [segment for shape in shapes for segment in shape.segments()]
    fills = [shape.fill for shape in shapes if _is_paint(shape.fill)]
    stroked = [shape for shape in shapes if _is_paint(shape.stroke)]
    paints = [*fills, *(shape.stroke for shape in stroked)]
    kinds, tags = _kinds(shapes), Counter(map(tag_of, root.iter("*")))
    commands, colours = _kinds(segments), Counter(map(_colour_name, paints))
    counts = [
        *(kinds[name] for name in SHAPES),
        *(tags[name] for name in TAGS),
        *(commands[name] for name in SEGMENTS),
        max(sum(1 for _ in element.iterancestors()) for element in root.iter("*")),
        len({paint.rgb for paint in paints}),
    ]
    geometry, extent = _geometry(segments)
    paint = [
        len(fills) / max(1, len(shapes)),
        len(stroked) / max(1, len(shapes)),
        min(1, 10 * _mean([shape.implicit_stroke_width or 0 for shape in stroked]) / extent),
        *(
            _mean([getattr(paint, part) / 255 for paint in paints])
            for part in ("red", "green", "blue")
        ),
        *(colours[name] / max(1, len(paints)) for name in COLOURS),
    ]
    vector = np.concatenate([np.log1p(counts) / 4, geometry, paint], dtype=np.float32)
    return Structure(kinds, colours, np.nan_to_num(vector, posinf=0, neginf=0))


def _geometry(segments: list[Any]) -> tuple[Array, float]:
    """19 values on the outlines, and the longer side of the box around them."""
    sampled = []
    for curve in (segment for segment in segments if not isinstance(segment, svg.Move)):
        with suppress(TypeError, ValueError):  # the path library leaves em and vw unresolved
            sampled.append(np.array(curve.npoint(_STEPS), float))
    points = np.array(sampled).reshape(-1, len(_STEPS), 2)
    points = points[np.isfinite(points).all((1, 2))]
    if not len(points) or not (sides := np.ptp(points, (0, 1))).any():
        return np.zeros(19), 1.0
    points = (points - points.min((0, 1)) - sides / 2) / sides.max()  # centred, within ±0.5
    steps = np.diff(points, axis=1).reshape(-1, 2)
    middles = ((points[:, 1:] + points[:, :-1]) / 2).reshape(-1, 2)
    lengths = np.hypot(*steps.T)
    weights = lengths / lengths.sum()
    centre = weights @ middles
    # Soft bins, since drawings often lie exactly on the edge of a hard one.
    bands = np.clip(1 - 2 * np.abs(middles[..., None] - [-0.5, 0, 0.5]), 0, 1)
    cells = np.einsum("n,nx,ny->yx", weights, bands[:, 0], bands[:, 1])
    turns = np.arctan2(steps[:, 1], steps[:, 0])[:, None] - np.arange(4) * np.pi / 4
    values = [
        [sides[0] / sides.sum(), np.log1p(lengths.sum()) / 4],
        centre + 0.5,
        2 * np.sqrt(weights @ (middles - centre) ** 2),
        3 * cells.flatten(),
        weights @ np.cos(turns) ** 8,  # how much of the outline runs in each of four directions
    ]
    return np.concatenate(values), float(sides.max())


def _is_visible(shape: Any) -> bool:
    return shape.values.get("visibility") != "hidden"


def _is_paint(colour: Any) -> bool:
    return colour is not None and colour.value is not None


def _colour_name(colour: Any) -> str:
    hue, saturation, value = colorsys.rgb_to_hsv(colour.red, colour.green, colour.blue)
    if saturation < 0.2 or value < 50:
        return "black" if value < 70 else "white" if value > 215 else "grey"
    return HUES[int(np.searchsorted(_HUE_ENDS, 360 * hue)) % len(HUES)]


def _kinds(items: list[Any]) -> Counter[str]:
    return Counter(type(item).__name__ for item in items)


def _mean(values: list[float]) -> float:
    return sum(values) / max(1, len(values))
