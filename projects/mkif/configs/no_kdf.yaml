# make train-mkif CONFIG="paper no_kdf" DATA=folder ARGS="--data.knowledge=PATH"
# Table 6: without KDF.
model:
  kdf: {global_knowledge: false, object_knowledge: false}
