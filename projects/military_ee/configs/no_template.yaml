# make train-military-ee CONFIG=no_template DATA=folder
# Table 6: the argument tagger learns the event type only after its encoder.
model:
  arguments: {template: false}
