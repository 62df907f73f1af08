# make train-mkif CONFIG="paper kdf_no_object" DATA=folder ARGS="--data.knowledge=PATH"
# Table 6: KDF without object-level knowledge.
model:
  kdf: {object_knowledge: false}
