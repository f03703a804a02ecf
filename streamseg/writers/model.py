"""What the run learned, as JSON."""

from __future__ import annotations

from streamseg.store.outputs import Files, holding
from streamseg.writers.base import Made, Writer


class ModelWriter(Writer):
    def files(self, made: Made) -> Files:
        return {self.location: holding(made.model.as_text().encode())}
