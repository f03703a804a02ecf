"""The words of a page and their places, as OCR gives them."""
