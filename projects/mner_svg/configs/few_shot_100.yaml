# make train-mner-svg CONFIG=few_shot_100 DATA=folder
# Table 5: 100 training records.
data:
  training_records: 100
