# make train-mner-svg CONFIG=llm_alone_1 DATA=folder ARGS="--data.llm.model=NAME --data.llm.url=URL"
# Table 5: the language model alone, with 1 example.
model:
  llm_alone: true
data:
  msea: {examples: 1}
