# make train-mkif
# Laid over default.yaml when no data is given: small encoders, for the built-in sample.
model:
  text_encoder: sentence-transformers/all-MiniLM-L6-v2
  kdf:
    concepts: 20
data:
  knowledge_dropout: 0.1
  regions:
    detector: blobs
    encoder: microsoft/resnet-18
    crop_size: 96
trainer:
  max_epochs: 6
