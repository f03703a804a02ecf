"""PDF, as a file of pages."""
