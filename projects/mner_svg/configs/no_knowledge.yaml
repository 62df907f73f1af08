# make train-mner-svg CONFIG=no_knowledge DATA=folder
# Table 6: without the auxiliary knowledge.
model:
  knowledge_budget: 0
