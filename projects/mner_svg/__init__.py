"""MNER-SVG: entities from text and vector graphics, with retrieved examples and graph fusion."""
