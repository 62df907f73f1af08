# The rows of `make table-mner-svg ROWS=NAME`, besides the full model. The first is the default.
table7: [no_text_gcn, no_region_gcn, no_gcn, no_gat]
table6: [no_knowledge]
table5: [few_shot_50, few_shot_100, few_shot_200, llm_alone_0, llm_alone_1, llm_alone_5, llm_alone_10]
