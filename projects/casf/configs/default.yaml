# make train-casf DATA=folder
# Base-size weights, for any dataset. Every other config is laid over this one.
model:
  text_encoder: bert-base-uncased
  picture_encoder: facebook/dinov2-small
  knowledge_budget: 32
  short_links: true
  cam_layers: 3
  dsf_layers: 3
data:
  batch_size: 16
  vre:
    detector: facebook/detr-resnet-50
    detector_size: 320
    min_score: 0.3
optimizer:
  encoder_lr: 6.0e-5
  picture_lr: 1.0e-5
  fusion_lr: 2.0e-4
  head_lr: 1.5e-3
  crf_lr: 3.0e-2
trainer:
  max_epochs: 4
