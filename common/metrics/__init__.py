"""Scoring: one matching core, under both `mmie score` and the torchmetrics."""
