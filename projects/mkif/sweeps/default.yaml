# make sweep-mkif DATA=folder
# Section 4.1.3's first search: the number of visual concepts.
method: grid
metric: {name: dev/f1, goal: maximize}
parameters:
  model.kdf.concepts: {values: [50, 100, 200, 300, 400, 500]}
