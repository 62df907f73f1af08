# make train-mkif CONFIG=best DATA=Twitter10000v2 ARGS="--data.knowledge=knowledge.zip"
# Our strongest recipe on Twitter-FMNERG. docs/results.md has its scores, and what to change on a GPU.
model:
  text_encoder: roberta-base
  knowledge_budget: 48
  coarse_weight: 0.5
  min_score: 0.5
data:
  knowledge_dropout: 0.1
optimizer:
  encoder_lr: 5.0e-5
trainer:
  max_epochs: 5
