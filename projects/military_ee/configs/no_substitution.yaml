# make train-military-ee CONFIG=no_substitution DATA=folder
# Table 6: without argument and trigger substitution.
data:
  substitution: 0.0
