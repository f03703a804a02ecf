"""What flags and the less obvious classes mean, for a reader who has not seen the manual."""

from streamseg.segmenter import WORTH_A_LOOK

OUTSIDE = "outside"  # the kind of the pixels that are in no class
CORRECTED = "corrected"  # listed with a page's flags

FLAGS = {
    "blank": "Next to nothing was found on the page.",
    "mostly ink": "Over half of the page was taken for ink.",
    "negative": "The page was read as light marks on a dark ground, as on microfilm. "
    "The labels show it turned the usual way round.",
    "faint": "The writing is faint or the paper is stained, so some marks may be missing.",
    "unseen colour": "The page has a colour that the model does not know.",
    "unsure": "Ink is hard to tell from its ground.",
    "nearly kept": "Some marks were dropped that may be faint writing.",
    "dark marks dropped": "Marks as dark as the ink were not kept.",
    "speckle": "Many specks were kept as ink.",
    "ink at the edge": "Writing may be cut off, or the page's edge taken for ink.",
    "picture": "Part of the page was taken for a picture.",
    "polarity": "It is in doubt whether the marks are dark on light, or light on dark.",
    "blur": "The strokes are not sharp.",
    "skew": "The lines are not level.",
    "unlike its folder": "The page differs from its neighbours in ink, paper, size or shape.",
    "hints not used": "The hints beside the result were made for another scan.",
    "old hints": "The scan has changed since its hints were made.",
    "idle samples": "Some points in the hints lie on no mark.",
    "ink removed": "The hints take much of the dark ink for paper.",
    CORRECTED: "The page was labelled with a person's hints.",
}
KINDS = {
    OUTSIDE: "Pixels in no class lie outside the page, as a scanner's bed does, or hold no data.",
    "fill": "A fill is an area of even tint that lies under the inks.",
}


def is_worth_a_look(flags: list[str], risk: float | None) -> bool:
    return bool(flags) or (risk or 0) >= WORTH_A_LOOK
