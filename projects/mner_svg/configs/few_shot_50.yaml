# make train-mner-svg CONFIG=few_shot_50 DATA=folder
# Table 5: 50 training records.
data:
  training_records: 50
