# make train-mkif CONFIG="paper prompt_no_concepts" DATA=folder ARGS="--data.llm.model=NAME ..."
# Table 7: the prompt without its request for visual concepts.
data:
  topics: [background, entities]
