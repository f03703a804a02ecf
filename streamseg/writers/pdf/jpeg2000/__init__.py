"""A JPEG 2000 encoder for backgrounds (ITU-T T.800).

OpenJPEG codes every bit of the paper's grain and then discards it, which takes as long as finding
the inks. This one quantises first, so that even paper costs neither time nor bytes, and it can
treat pictures more finely than the paper around them.
"""
