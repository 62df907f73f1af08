# make train-mkif CONFIG="paper dka_no_discriminative" DATA=folder ARGS="--data.knowledge=PATH"
# Table 6: DKA without discriminative descriptions.
model:
  dka: {discriminative: false}
