# make sweep-mkif SWEEP=layers DATA=folder
# Section 4.1.3's second search, as a whole grid. The paper tries five of the pairs.
method: grid
metric: {name: dev/f1, goal: maximize}
parameters:
  model.cmi_layers: {values: [1, 2, 4]}
  model.dka.layers: {values: [1, 2, 4]}
