# make train-military-ee CONFIG=no_layer_rates DATA=folder
# One learning rate for the whole encoder and the CRF.
optimizer:
  layer_decay: 1.0
  crf_factor: 1.0
