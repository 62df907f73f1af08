# make train-mkif CONFIG="paper dka_no_global" DATA=folder
# Table 6: DKA without global-level knowledge.
model:
  dka: {global_knowledge: false}
