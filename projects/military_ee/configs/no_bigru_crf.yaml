# make train-military-ee CONFIG=no_bigru_crf DATA=folder
# Table 6: each word is tagged from the encoder alone.
model:
  arguments: {gru_size: 0, crf: false}
