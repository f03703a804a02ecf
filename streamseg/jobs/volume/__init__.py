"""Many pages, bound as one PDF."""
