# make train-military-ee CONFIG=yolo DATA=folder
# A small YOLOv5 from random weights, which needs no download. It needs the extra `ultralytics`.
data:
  objects:
    detector: ultralytics:yolov5n.yaml
    detector_size: 160
  yolo:
    epochs: 80
    mosaic: 0.0
