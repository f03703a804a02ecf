"""How likely it is that a page needs a person. `docs/corrections.md` describes each reason.

`doubts` counts what is doubtful in each cell while the page is labelled, and `assessing` turns
those counts and the page's description into reasons.
"""
