# make train-mner-svg CONFIG=structure_only DATA=folder
# Without the drawn regions.
model:
  raster: false
