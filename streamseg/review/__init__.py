"""Small pictures of large images, for the preview, the notebook and the report."""
