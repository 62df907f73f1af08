# make train-casf CONFIG="paper no_cl" DATA=folder
# Table 6: without the contrastive loss.
model:
  contrastive: {image_to_text: 0.0, text_to_image: 0.0}
