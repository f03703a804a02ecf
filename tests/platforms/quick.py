"""Names the quick tests. They reach every reader, writer and library in a few minutes."""

READERS = "arrays formats pdf pictures profiles quirks tiff"
OTHERS = "cli folders masks outputs ownership reruns results views"

for name in [*(f"readers_{kind}" for kind in READERS.split()), *OTHERS.split()]:
    print(f"tests/test_{name}.py")
