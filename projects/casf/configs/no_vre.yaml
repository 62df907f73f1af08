# make train-casf CONFIG="paper no_vre" DATA=folder
# Table 6: without VRE: the whole picture alone.
data:
  vre: {detected: 0, matched: 0}
