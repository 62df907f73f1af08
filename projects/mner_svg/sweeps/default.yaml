# make sweep-mner-svg DATA=folder
# Section 4.3's grid over the learning rate, dropout and λ. It gives only the best values.
method: grid
metric: {name: dev/f1, goal: maximize}
parameters:
  optimizer.encoder_lr: {values: [5.0e-6, 2.0e-5, 6.0e-5]}
  model.dropout: {values: [0.1, 0.3]}
  model.balance: {values: [0.25, 0.5, 0.75]}
