# The rows of `make table-military-ee ROWS=NAME`, besides the full model. The first is the default.
table6: [no_template, no_bigru_crf, no_fgm, no_substitution, no_pretraining, no_layer_rates, no_folds]
