# The rows of `make table-mkif ROWS=NAME`, besides the full model. The first is the default.
table6:
  [no_dka, dka_no_global, dka_no_conceptual, dka_no_discriminative, no_kdf, kdf_no_global, kdf_no_object, no_dka_no_kdf]
table7: [prompt_no_background, prompt_no_entities, prompt_no_concepts]
tableA6: [spherical_kmeans, gmm]
