"""Layers and encoders in plain torch."""
