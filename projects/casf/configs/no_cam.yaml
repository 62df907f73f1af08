# make train-casf CONFIG="paper no_cam" DATA=folder
# Table 6: without CAM.
model:
  cam: false
