"""Pictures into candidate boxes and their features."""
