"""The local viewer: a server of tiles, and the page that shows and corrects them."""
