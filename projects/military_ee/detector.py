"""Fine-tuning YOLO (section 3.3.2) on boxes whose classes come from the arguments."""

import json
import math
import shutil
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
import yaml
from PIL import Image

from common.console import log, some
from common.data.pictures import PictureError, crop, open_picture
from common.data.reading import Splits
from common.data.record import Box, Record
from common.errors import InputError
from common.files import atomic
from common.nn.hardware import best_dtype
from common.regions.yolo import YoloProcess
from projects.military_ee.settings import MilitaryDataSettings

SCORES_FILE = "scores.json"
_PREFIX = "ultralytics:"
_GREY = (114, 114, 114)  # YOLO's own padding
_LONGEST_SIDE = 1280

Labels = dict[Box, str | None]
"""A picture's boxes with their classes. None is an object of unknown class."""


def labelled_pictures(records: Sequence[Record]) -> dict[Path, Labels]:
    pictures: dict[Path, Labels] = {}
    for record in records:
        if record.image:
            labels = pictures.setdefault(record.image, {})
            named = [(item.box, item.name) for item in record.objects or []]
            named += [(box, a.class_) for a in record.arguments for box in a.boxes]
            for box, name in named:
                labels[box] = labels.get(box) or name
    # With every object painted over, a picture has nothing left to teach.
    return {path: own for path, own in pictures.items() if not own or any(own.values())}


def without_unknown_objects(picture: Image.Image, labels: Labels) -> Image.Image:
    """Paint them over: left in and unlabelled, they would be taught as background."""
    painted = picture.copy()
    for box, name in sorted(labels.items(), key=lambda item: item[1] is not None):
        patch = crop(picture, box)
        patch = patch if name else Image.new("RGB", patch.size, _GREY)
        painted.paste(patch, (math.floor(box[0]), math.floor(box[1])))
    return painted


def fine_tune(
    splits: Splits,
    settings: MilitaryDataSettings,
    folder: Path,
    start: Path | None,
    device: torch.device,
    seed: int,
) -> None:
    """Write the best detector to `folder`, with its scores on each split but train."""
    name = settings.objects.detector
    if not name.startswith(_PREFIX):
        raise InputError(
            f"Only ultralytics' detectors are fine-tuned, and {name} is none."
            " Set --data.objects.detector=ultralytics:WEIGHTS.pt"
        )
    weights = start or Path(name.removeprefix(_PREFIX))
    yolo = YoloProcess(weights, settings.objects.detector_size, str(device))
    pictures = {split: labelled_pictures(records) for split, records in splits.items()}
    classes = sorted({c for labels in pictures["train"].values() for c in labels.values() if c})
    checkpoints = folder.absolute().parent / "checkpoints" / folder.name
    with TemporaryDirectory() as copies:
        data = _write_dataset(pictures, classes, Path(copies))
        log.info(f"Training the detector on {len(classes)} classes: {some(classes, 8)}")
        options = {
            "epochs": settings.yolo.epochs,
            "batch": settings.yolo.batch_size,
            "nbs": settings.yolo.batch_size,  # or it would accumulate up to 64 pictures a step
            "mosaic": settings.yolo.mosaic,
            "seed": seed,
            # Its check of fp16 downloads a model.
            "amp": "bf16"
            if device.type == "cuda" and best_dtype(device) == torch.bfloat16
            else False,
            "threads": torch.get_num_threads(),
        }
        yolo.call("train", data, checkpoints, options)
        scored = [
            split
            for split in pictures
            if split != "train" and Path(copies, "images", split).exists()
        ]
        scores = {
            split: yolo.call("score", data, {"dev": "val"}.get(split, split)) for split in scored
        }
    with atomic(folder) as draft:
        yolo.call("save", draft)
        (draft / SCORES_FILE).write_text(json.dumps(scores, indent=2) + "\n")
    shutil.rmtree(checkpoints)


def _write_dataset(
    pictures: Mapping[str, dict[Path, Labels]], classes: list[str], root: Path
) -> Path:
    """Copies, because ultralytics rewrites the pictures that it finds damaged."""

    def write(split: str, number: int, path: Path) -> bool:
        labels = {box: c if c in classes else None for box, c in pictures[split][path].items()}
        try:
            picture = without_unknown_objects(open_picture(path), labels)
        except PictureError as error:
            log.warning(f"The detector trains without a picture: {error}")
            return False
        rows = [_row(classes.index(c), box, picture.size) for box, c in labels.items() if c]
        picture.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
        for kind in ("images", "labels"):
            (root / kind / split).mkdir(parents=True, exist_ok=True)
        picture.save(root / f"images/{split}/{number}.jpg", quality=95)
        (root / f"labels/{split}/{number}.txt").write_text("".join(rows))
        return bool(rows)

    with ThreadPoolExecutor() as pool:
        for split, own in pictures.items():
            has_boxes = [*pool.map(write, repeat(split), range(len(own)), own)]
            if split != "test" and not any(has_boxes):
                raise InputError(f"The {split} split has no picture with a box of a known class.")
    folders = {"train": "images/train", "val": "images/dev", "test": "images/test"}
    (root / "data.yaml").write_text(yaml.safe_dump({"path": str(root), "names": classes} | folders))
    return root / "data.yaml"


def _row(class_number: int, box: Box, size: tuple[int, int]) -> str:
    left, top, right, bottom = (
        min(max(at / side, 0), 1) for at, side in zip(box, size * 2, strict=True)
    )
    return (
        f"{class_number} {(left + right) / 2} {(top + bottom) / 2} {right - left} {bottom - top}\n"
    )
