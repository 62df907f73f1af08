# make train-mkif CONFIG="paper spherical_kmeans" DATA=folder ARGS="--data.knowledge=PATH"
# Table A6: concepts by spherical k-means.
model:
  kdf: {clustering: spherical}
