# make train-mkif CONFIG="paper gmner" DATA=folder ARGS="--data.knowledge=PATH"
# Twitter-GMNER (Table 4): the four types of txt/, without DKA.
# Data with no txt/ folder gives its own coarse types instead: txt_fine/ alone has eight.
data:
  granularity: coarse
model:
  dka: {enabled: false}
