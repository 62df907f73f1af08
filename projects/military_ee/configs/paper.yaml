# make train-military-ee CONFIG=paper DATA=ccks2022
# Sections 3 and 4.2. Download yolov5su.pt first, and install the extra `ultralytics`.
model:
  text_encoder: nghuyong/ernie-1.0-base-zh
  types:
    encoder: bert-base-chinese
    trigger_encoder: nghuyong/ernie-1.0-base-zh
  vote: {classifier: 0.6, tagger: 0.4, lexicon: 0.0, threshold: 0.5}
  arguments: {folds: 7}
  class_encoder: bert-base-chinese
  min_score: 0.0
data:
  substitution: 0.5
  objects:
    detector: ultralytics:yolov5su.pt
    detector_size: 640
  yolo:
    epochs: 100
optimizer:
  encoder_lr: 2.0e-5
  layer_decay: 0.95
  crf_factor: 100
  pretraining_epochs: 5
trainer:
  max_epochs: 10
