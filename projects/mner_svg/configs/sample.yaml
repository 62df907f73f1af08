# make train-mner-svg
# Laid over default.yaml when no data is given: small encoders and no parser, for the built-in sample.
model:
  text_encoder: sentence-transformers/all-MiniLM-L6-v2
  parser: null
data:
  raster_encoder: microsoft/resnet-18
optimizer:
  fusion_lr: 1.0e-3
trainer:
  max_epochs: 6
