# make train-mner-svg CONFIG=no_region_gcn DATA=folder
# Table 7: without the regions' GCN.
model:
  region_gcn: false
