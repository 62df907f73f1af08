# make train-mkif CONFIG="paper prompt_no_background" DATA=folder ARGS="--data.llm.model=NAME ..."
# Table 7: the prompt without its request for background knowledge.
data:
  topics: [entities, concepts]
