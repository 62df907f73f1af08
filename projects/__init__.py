"""One self-contained package for each paper."""
