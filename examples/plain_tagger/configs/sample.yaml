# make train-plain-tagger
model:
  text_encoder: sentence-transformers/all-MiniLM-L6-v2
