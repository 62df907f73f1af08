# make sweep-mkif SWEEP=batch_size DATA=folder
# Section 4.1.3's third search.
method: grid
metric: {name: dev/f1, goal: maximize}
parameters:
  data.batch_size: {values: [4, 8, 16, 32]}
