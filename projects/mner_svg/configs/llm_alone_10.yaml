# make train-mner-svg CONFIG=llm_alone_10 DATA=folder ARGS="--data.llm.model=NAME --data.llm.url=URL"
# Table 5: the language model alone, with 10 examples.
model:
  llm_alone: true
data:
  msea: {examples: 10}
