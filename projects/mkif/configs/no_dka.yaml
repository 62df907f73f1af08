# make train-mkif CONFIG="paper no_dka" DATA=folder ARGS="--data.knowledge=PATH"
# Table 6: without DKA.
model:
  dka: {enabled: false}
