# make train-military-ee CONFIG=rule DATA=folder
# Boxes by the largest-box rule, even with training pictures.
model:
  mapping: rule
