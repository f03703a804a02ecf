"""What the numbers of a chain mean."""

STEPS = 16  # Points are x and y in whole steps, with this many to a pixel.

# A chain's row. REGION is the place of one chain of the same region, whose own REGION is itself.
# WIDTHS is the sum, in steps, of SAMPLES measurements across a line.
HEAD, TAIL, CLASS, REGION, WIDTHS, SAMPLES, COLUMNS = range(7)

# Keys that match no other. The rest are positive, and odd where only a seam made the end.
FREE, JUNCTION, CLOSED = -1, -2, -3
# A line's key is the pixel on one side of the seam, and below that the step to the other side.
STEP_BITS = 21

# Kernels know a class by its rank, from 1. These two stand for what is not traced.
BLANK, OUTSIDE = 0, 0xFFFF

ENOUGH_LENGTH = 24  # pixels; a stroke this long is a line, however wide it is
