# make sweep-military-ee DATA=folder
# The settings that section 3.2 brings in. The paper reports no search; these ranges are ours.
method: bayes
metric: {name: dev/f1, goal: maximize}
parameters:
  optimizer.encoder_lr: {distribution: log_uniform_values, min: 1.0e-5, max: 8.0e-5}
  optimizer.layer_decay: {values: [0.9, 0.95, 1.0]}
  optimizer.fgm: {values: [0.0, 0.2, 0.4, 0.8]}
  data.substitution: {values: [0.0, 0.3, 0.6]}
  model.arguments.template: {values: [true, false]}
  data.batch_size: {values: [8, 16]}
