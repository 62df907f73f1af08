"""Fills the report's template. The page draws a few examples at a time, from data inside it."""

import base64
import io
from collections import Counter
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any, get_args

from jinja2 import Environment, PackageLoader
from PIL import Image

from common.console import log, some
from common.data.pictures import PictureError, open_picture
from common.data.record import Entity
from common.files import write_text
from common.metrics.matching import Counts
from common.metrics.scoring import Pair, Score
from common.report.errors import Kind, Verdict, judge
from common.svg import confined
from common.svg.document import SVG_SUFFIXES
from common.svg.raster import draw_file

MOST_PICTURES = 1000  # about 20 MB of photos
_THUMBNAIL_SIDE = 320
_CONFUSIONS_SHOWN = 10


def write_report(
    pairs: Sequence[Pair],
    scores: Mapping[str, Score],
    path: Path,
    title: str,
    notes: Sequence[str] = (),
    stages: Mapping[str, Counts] = {},
) -> None:
    plain, boxed = "mner", "triple"
    if "event_text" in scores and (
        plain not in scores or any(answer.events for _, answer in pairs)
    ):
        plain, boxed = "event_text", "event_element"
        pairs = [(a.replace(entities=a.elements), b.replace(entities=b.elements)) for a, b in pairs]
    grounded = boxed in scores
    verdicts = [judge(gold, predicted, grounded) for gold, predicted in pairs]
    images = [gold.image or predicted.image for gold, predicted in pairs]
    chosen = _pictures_to_embed(images, verdicts)
    with ThreadPoolExecutor() as pool:
        pictures = list(pool.map(_thumbnail, chosen))
    if unreadable := [path for path, picture in zip(chosen, pictures, strict=True) if not picture]:
        log.warning(f"The report lacks pictures that cannot be read: {some(unreadable, 3)}")
    number_of = {image: number for number, image in enumerate(chosen)}
    examples = [
        {
            "id": gold.id,
            "text": gold.text,
            "image": image and image.name,
            "picture": number_of.get(image) if image else None,
            "warnings": predicted.warnings,
            "verdicts": [[v.kind, _mention(v.gold), _mention(v.predicted)] for v in own],
        }
        for (gold, predicted), image, own in zip(pairs, images, verdicts, strict=True)
    ]
    examples.sort(key=lambda example: example["picture"] is None)
    confusions = Counter(
        (v.gold.type, v.predicted.type)
        for v in chain(*verdicts)
        if v.kind == "type" and v.gold and v.predicted
    )
    kinds = Counter(verdict.kind for verdict in chain(*verdicts))
    environment = Environment(loader=PackageLoader("common.report", "."), autoescape=True)
    page = environment.get_template("report.html").render(
        title=title,
        notes=notes,
        scores=scores,
        stages=stages,
        plain=plain,
        boxed=boxed,
        confusions=confusions.most_common(_CONFUSIONS_SHOWN),
        kinds={kind: kinds[kind] for kind in get_args(Kind) if grounded or kind != "box"},
        data={"examples": examples, "pictures": pictures, "mostPictures": MOST_PICTURES},
    )
    write_text(path, page)


def _mention(entity: Entity | None) -> list[object] | None:
    return [entity.start, entity.end, entity.type, entity.boxes, entity.score] if entity else None


def _pictures_to_embed(images: list[Path | None], verdicts: list[list[Verdict]]) -> list[Path]:
    """Taken from each kind of verdict in turn, so that every filter opens on pictures."""
    by_kind: dict[str, list[Path | None]] = {}
    for image, own in zip(images, verdicts, strict=True):
        kinds: list[str] = [verdict.kind for verdict in own]
        for kind in kinds or ["no entities"]:
            by_kind.setdefault(kind, []).append(image)
    return list(dict.fromkeys(filter(None, chain(*zip_longest(*by_kind.values())))))[:MOST_PICTURES]


def displayed(path: Path) -> Image.Image:
    is_svg = path.suffix.lower() in SVG_SUFFIXES  # drawn, so that none of its markup is live
    return confined.run(draw_file, path) if is_svg else open_picture(path)


def _thumbnail(path: Path) -> dict[str, Any] | None:
    try:
        picture = displayed(path)
    except PictureError:
        return None
    width, height = picture.size
    picture.thumbnail((_THUMBNAIL_SIDE, _THUMBNAIL_SIDE))
    picture.save(jpeg := io.BytesIO(), "JPEG", quality=75)
    source = "data:image/jpeg;base64," + base64.b64encode(jpeg.getvalue()).decode()
    return {"source": source, "width": width, "height": height}
