# make train-military-ee CONFIG="paper no_pretraining" DATA=folder
# Without continued pretraining, which `paper` has.
optimizer:
  pretraining_epochs: 0
