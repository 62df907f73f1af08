"""mmie beside its peers. See docs/performance.md."""
