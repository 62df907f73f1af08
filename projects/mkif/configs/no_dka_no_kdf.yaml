# make train-mkif CONFIG="paper no_dka_no_kdf" DATA=folder ARGS="--data.knowledge=PATH"
# Table 6: without DKA and KDF.
model:
  dka: {enabled: false}
  kdf: {global_knowledge: false, object_knowledge: false}
