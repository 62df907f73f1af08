# make train-military-ee
# Laid over default.yaml when no data is given: every stage but YOLO's, briefly, for the built-in sample.
data:
  objects:
    detector: blobs
    encoder: microsoft/resnet-18
    crop_size: 96
optimizer:
  pretraining_epochs: 1
trainer:
  max_epochs: 3
