# make train-military-ee CONFIG=best DATA=folder
# Our best recipe on CCKS-2022's dev split: more encoders vote.
model:
  types:
    trigger_encoder: bert-base-chinese
  arguments: {folds: 5}
data:
  substitution: 0.0
optimizer:
  fgm: 0.0
