"""Military event extraction: events, their arguments and their boxes."""
