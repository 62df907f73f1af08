# make train-military-ee DATA=folder
# Base-size weights, for any dataset. Every other config is laid over this one.
model:
  text_encoder: bert-base-chinese
data:
  batch_size: 8
  objects:
    detector: facebook/detr-resnet-50
    encoder: facebook/dinov2-small
optimizer:
  encoder_lr: 5.0e-5
  head_lr: 1.0e-3
trainer:
  max_epochs: 5
