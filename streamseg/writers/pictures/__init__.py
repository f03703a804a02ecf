"""File formats for 8-bit grey and RGB pictures. Each module has `write(levels, metadata, path)`."""
