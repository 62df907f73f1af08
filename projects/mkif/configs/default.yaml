# make train-mkif DATA=folder
# Base-size weights, for any dataset. Every other config is laid over this one.
model:
  text_encoder: bert-base-uncased
  knowledge_budget: 32
data:
  batch_size: 16
  knowledge_dropout: 0.3
  regions:
    detector: facebook/detr-resnet-50
    encoder: facebook/dinov2-small
optimizer:
  encoder_lr: 6.0e-5
  fusion_lr: 2.0e-4
  head_lr: 1.5e-3
trainer:
  max_epochs: 4
