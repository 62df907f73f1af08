# make sweep-casf SWEEP=fusion DATA=folder
# What the paper leaves open: the depths, τ and the two λ.
method: random
metric: {name: dev/f1, goal: maximize}
parameters:
  model.cam_layers: {values: [1, 2, 3, 4]}
  model.dsf_layers: {values: [1, 2, 3, 4]}
  model.contrastive.temperature: {values: [0.05, 0.07, 0.1, 0.2]}
  model.contrastive.image_to_text: {distribution: log_uniform_values, min: 0.01, max: 1.0}
  model.contrastive.text_to_image: {distribution: log_uniform_values, min: 0.01, max: 1.0}
