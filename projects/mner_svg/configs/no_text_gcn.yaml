# make train-mner-svg CONFIG=no_text_gcn DATA=folder
# Table 7: without the text's GCN.
model:
  text_gcn: false
