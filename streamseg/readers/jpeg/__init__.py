"""JPEG, in files and inside TIFF."""
