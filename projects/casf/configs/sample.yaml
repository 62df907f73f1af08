# make train-casf
# Laid over default.yaml when no data is given: a small text encoder, for the built-in sample.
model:
  text_encoder: sentence-transformers/all-MiniLM-L6-v2
  cam_layers: 1
  dsf_layers: 2
data:
  vre:
    detector: blobs
    detected: 4
    matched: 0
optimizer:
  fusion_lr: 5.0e-4
trainer:
  max_epochs: 6
