# make train-mkif CONFIG="paper dka_no_global" DATA=folder ARGS="--data.knowledge=PATH"
# Table 6: DKA without global-level knowledge.
model:
  dka: {global_knowledge: false}
