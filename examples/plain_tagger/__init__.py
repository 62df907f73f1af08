"""A plain BERT-CRF: the least that a project needs. See docs/new-project.md."""
