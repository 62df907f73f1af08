"""Projects to copy from. They are not installed with mmie."""
