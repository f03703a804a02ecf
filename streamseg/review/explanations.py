"""What flags and the less obvious classes mean, for a reader who has not seen the manual."""

OUTSIDE = "outside"  # the kind of the pixels that are in no class

FLAGS = {
    "blank": "Next to nothing was found on the page.",
    "mostly ink": "Over half of the page was taken for ink.",
    "negative": "The page was read as light marks on a dark ground, as on microfilm. "
    "The labels show it turned the usual way round.",
    "faint": "The writing is faint or the paper is stained, so some marks may be missing.",
    "unseen colour": "The page has a colour that the model does not know.",
}
KINDS = {
    OUTSIDE: "Pixels in no class lie outside the page, as a scanner's bed does, or hold no data.",
    "fill": "A fill is an area of even tint that lies under the inks.",
}
