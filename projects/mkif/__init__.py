"""MKIF: entities, their fine types and their boxes."""
