"""JPEG 2000 and HTJ2K."""
