# make train-mkif CONFIG="paper dka_no_conceptual" DATA=folder ARGS="--data.knowledge=PATH"
# Table 6: DKA without conceptual descriptions.
model:
  dka: {conceptual: false}
