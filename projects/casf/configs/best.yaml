# make train-casf CONFIG=best DATA=twitter2017 ARGS="--data.knowledge=knowledge.zip"
# Our strongest recipe on Twitter-2015 and Twitter-2017. docs/results.md has its scores.
model:
  text_encoder: roberta-base
  knowledge_budget: 48
optimizer:
  encoder_lr: 5.0e-5
trainer:
  max_epochs: 4
