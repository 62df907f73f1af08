# make train-mkif CONFIG="paper kdf_no_global" DATA=folder ARGS="--data.knowledge=PATH"
# Table 6: KDF without global-level knowledge.
model:
  kdf: {global_knowledge: false}
