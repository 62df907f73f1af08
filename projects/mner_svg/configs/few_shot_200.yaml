# make train-mner-svg CONFIG=few_shot_200 DATA=folder
# Table 5: 200 training records.
data:
  training_records: 200
