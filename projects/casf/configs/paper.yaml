# make train-casf CONFIG=paper DATA=twitter2017
# Sections 3.2.1 and 4.2, with Table 3's settings for Twitter-2017.
model:
  text_encoder: bert-base-uncased
  picture_encoder: open_clip:ViT-B-32-quickgelu:openai
  frozen_layers: 0
  short_links: false
  min_score: 0.0
data:
  batch_size: 32
  knowledge_dropout: 0.0
  picture_dropout: 0.0
  vre:
    detector_size: null
    matcher: open_clip:ViT-B-32-quickgelu:openai
    parser: en_core_web_sm
    grid: 7
    crop_grid: 3
optimizer:
  encoder_lr: 3.0e-5
  picture_lr: 3.0e-5
  fusion_lr: 3.0e-5
  head_lr: 3.0e-5
  crf_lr: 3.0e-2
  weight_decay: 1.0e-2
trainer:
  max_epochs: 40
  gradient_clip_val: 2.0
