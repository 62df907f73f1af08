# make train-mkif CONFIG="paper gmm" DATA=folder ARGS="--data.knowledge=PATH"
# Table A6: concepts by a Gaussian mixture.
model:
  kdf: {clustering: gmm}
