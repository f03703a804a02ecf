"""What a person's hints do to a page. `docs/corrections.md` describes the method.

`spots` measures the strokes of a window, `examples` finds those that were pointed at, and a
`Lesson` gives each stroke the class of the examples that it is like. `revising` applies that, the
sensitivity and the outline to a tile.
"""
