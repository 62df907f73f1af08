# make train-mner-svg CONFIG=llm_alone_0 DATA=folder ARGS="--data.llm.model=NAME --data.llm.url=URL"
# Table 5: the language model alone, with no examples.
model:
  llm_alone: true
data:
  msea: {examples: 0}
