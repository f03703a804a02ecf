"""Labels to files, through a resumable store of tiles."""
