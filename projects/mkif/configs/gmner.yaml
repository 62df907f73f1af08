# make train-mkif CONFIG="paper gmner" DATA=folder
# Twitter-GMNER (Table 4): the coarse types, without DKA.
data:
  granularity: coarse
model:
  dka: {enabled: false}
