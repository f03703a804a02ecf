"""Connected regions across tile seams: their measurements, their ids, and absorbing specks.

A *part* is what one tile holds of a region, as far as it is connected inside that tile. One that
touches the tile's border is a *piece*, and may go on elsewhere. Any other is an *inner* region.
A region is known by its first pixel in raster order, which no tiling can change.
"""
