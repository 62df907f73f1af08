# make train-military-ee CONFIG="paper no_folds" DATA=folder
# One argument tagger, where `paper` has seven.
model:
  arguments: {folds: 1}
