# make train-plain-tagger DATA=folder
model:
  text_encoder: bert-base-uncased
data:
  pictures: ignore
