# make train-mner-svg DATA=folder
# Base-size weights, for any dataset. Every other config is laid over this one.
model:
  text_encoder: bert-base-uncased
  parser: en_core_web_sm
  knowledge_budget: 32
  short_links: true
data:
  batch_size: 16
  raster_encoder: microsoft/resnet-50
  llm:
    temperature: 0.2
optimizer:
  encoder_lr: 6.0e-5
  fusion_lr: 2.0e-4
  head_lr: 1.5e-3
  crf_lr: 3.0e-2
trainer:
  max_epochs: 5
