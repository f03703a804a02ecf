"""Parts are rows of whole numbers. These are the columns, and how those of two pieces combine."""

FIRST, CLASS, AREA, LEFT, BOTTOM, RIGHT, ROW_SUM, COLUMN_SUM, COLOUR_SUMS = range(9)

# KEEP takes the value of the piece that starts first; ALONG, of the piece that won the last MOST.
KEEP, SUM, LEAST, MOST, ALONG = range(5)
RULES = (KEEP, KEEP, SUM, LEAST, MOST, MOST, SUM, SUM)
