# make train-mkif CONFIG="paper no_dka" DATA=folder
# Table 6: without DKA.
model:
  dka: {enabled: false}
