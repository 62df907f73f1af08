# make train-mkif CONFIG="paper prompt_no_entities" DATA=folder ARGS="--data.llm.model=NAME ..."
# Table 7: the prompt without its request for named entities.
data:
  topics: [background, concepts]
