# make train-military-ee CONFIG=no_fgm DATA=folder
# Table 6: without adversarial training.
optimizer:
  fgm: 0.0
