# make train-casf CONFIG="paper no_dsf" DATA=folder
# Table 6: without DSF, and so without its SFM.
model:
  dsf: false
