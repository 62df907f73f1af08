# make train-mner-svg CONFIG=no_graphs DATA=folder
# Without the GCNs and the GAT.
model:
  text_gcn: false
  region_gcn: false
  gat_layers: 0
  parser: null
