# make train-mner-svg CONFIG=llm_alone_5 DATA=folder ARGS="--data.llm.model=NAME --data.llm.url=URL"
# Table 5: the language model alone, with 5 examples.
model:
  llm_alone: true
data:
  msea: {examples: 5}
