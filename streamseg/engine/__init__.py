"""The memory plan, and the traversal of tiles on Dask."""
