"""The child of `YoloProcess`, and the only place where ultralytics is imported."""

import copy
from pathlib import Path
from typing import Any

import yaml
from safetensors.torch import load_model, save_model

from common.child import serve
from common.data.regions import Array
from common.nn.pretrained import weights_hash


class Yolo:
    def load(self, weights: Path, side: int | None, device: str) -> None:
        """`weights` is ultralytics' own .pt file, or a folder that `save` wrote."""
        from ultralytics import YOLO, settings

        settings.update({"sync": False})
        self._device = device
        self._yolo: Any = YOLO(weights / "model.yaml" if weights.is_dir() else weights, "detect")
        if weights.is_dir():
            load_model(self._yolo.model, weights / "model.safetensors")
            self._size = self._yolo.model.yaml["imgsz"]
            self._yolo.model.names = self._yolo.model.yaml.get("names", self._yolo.model.names)
        else:
            self._size = side or self._yolo.overrides.get("imgsz", 640)
        self._original = copy.deepcopy(self._yolo.model)  # predicting fuses layers

    def detect(
        self, pictures: list[Array], min_score: float
    ) -> list[tuple[Array, Array, list[str]]]:
        results = self._yolo.predict(
            [picture[..., ::-1].copy() for picture in pictures],  # it takes arrays as BGR
            conf=min_score,
            imgsz=self._size,
            rect=False,  # a fixed square, so that boxes do not depend on the batch
            device=self._device,
            verbose=False,
        )
        return [
            (
                r.boxes.xyxy.cpu().numpy(),
                r.boxes.conf.cpu().numpy(),
                [r.names[label] for label in r.boxes.cls.int().tolist()],
            )
            for r in results
        ]

    def fingerprint(self) -> str:
        return f"{weights_hash(self._original)} {self._size}"

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True)
        layout = self._original.yaml | {"imgsz": self._size, "names": self._original.names}
        # ultralytics reads the scale from the file's name, and else takes the first one listed.
        if (scale := layout.get("scale")) and "scales" in layout:
            layout["scales"] = {scale: layout["scales"][scale]}
        (folder / "model.yaml").write_text(yaml.safe_dump(layout))
        save_model(self._original, str(folder / "model.safetensors"))

    def answer(self, method: str, *arguments: object) -> tuple[str | None, object]:
        try:
            return None, getattr(self, method)(*arguments)
        except Exception as error:
            return repr(error), None


if __name__ == "__main__":
    serve(Yolo().answer)
