"""Small, searchable PDFs: each page as strokes over a background, under invisible text."""
