"""The record, its file formats, pictures and batching."""
