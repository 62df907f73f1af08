# make train-mner-svg CONFIG=no_gat DATA=folder
# Table 7: without the GAT.
model:
  gat_layers: 0
