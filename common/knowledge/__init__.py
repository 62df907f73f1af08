"""Background text for records: read from files, or written by a language model."""
