# make train-mner-svg CONFIG=no_gcn DATA=folder
# Table 7: without either GCN.
model:
  text_gcn: false
  region_gcn: false
