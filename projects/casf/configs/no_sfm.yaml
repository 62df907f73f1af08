# make train-casf CONFIG="paper no_sfm" DATA=folder
# Table 6: without SFM.
model:
  sfm: false
