"""MNER-SVG: entities from text and vector graphics, with retrieved examples and graph fusion."""

import warnings

# torch-geometric calls it as it is imported. Nothing of ours does.
warnings.filterwarnings("ignore", r".*torch\.jit\.script", FutureWarning)
