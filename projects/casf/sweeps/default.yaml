# make sweep-casf DATA=folder
# The paper's grid over the learning rate and weight decay. It gives no values; these are ours.
method: grid
metric: {name: dev/f1, goal: maximize}
parameters:
  optimizer.encoder_lr: {values: [1.0e-5, 3.0e-5, 6.0e-5]}
  optimizer.weight_decay: {values: [0.001, 0.01, 0.1]}
