"""mmie beside its peers. `make bench DATA=folder` runs it."""
