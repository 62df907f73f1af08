"""CASF: entities from text and photos, through two towers that are fused layer by layer."""
