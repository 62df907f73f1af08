# make train-casf CONFIG="paper twitter2015" DATA=twitter2015
# Table 3's settings for Twitter-2015.
optimizer:
  crf_lr: 4.0e-2
  weight_decay: 2.0e-3
trainer:
  gradient_clip_val: 1.0
