"""Files and arrays to pixels. Each reader, and the library behind it, is imported on demand."""

from streamseg.readers.base import Header, Metadata, Patch, Source
from streamseg.readers.opening import count_pages, is_image, open_source

__all__ = ["Header", "Metadata", "Patch", "Source", "count_pages", "is_image", "open_source"]
