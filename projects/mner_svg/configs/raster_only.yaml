# make train-mner-svg CONFIG=raster_only DATA=folder
# Without V_struct.
model:
  structure: false
