"""What the readers take from GDAL: rarer codings, and georeferencing."""
