"""The memory and the workers that a job may use, and the plans that they allow."""

from __future__ import annotations

from dataclasses import dataclass, replace

from streamseg.engine.plan import (
    PROCESS_BYTES,
    Demand,
    Plan,
    cluster_plan,
    make_plan,
    share_out,
)
from streamseg.engine.runners import Cluster
from streamseg.errors import BudgetError
from streamseg.geometry import Grid
from streamseg.outputs.folder import Folder
from streamseg.sources import Source

CLUSTER_BYTES = 40_000_000  # dask.distributed, once loaded


@dataclass(frozen=True)
class Resources:
    budget: int  # bytes, for this process and for each worker process of a cluster
    workers: int
    cluster: Cluster | None = None
    process_bytes: int = PROCESS_BYTES  # of the budget, what is taken before a job starts

    def plan(self, source: Source, demand: Demand) -> Plan:
        try:
            if not self.cluster:
                return make_plan(
                    source.header, demand, self.budget, self.workers, self.process_bytes
                )
            taken, threads = self.process_bytes + CLUSTER_BYTES, self.cluster.threads_per_process
            plan = cluster_plan(source.header, demand, self.budget, taken, threads)
            tiles = Grid(source.header.shape, plan.tile).size
            return replace(plan, run=max(1, min(plan.run, tiles // (4 * self.cluster.workers))))
        except BudgetError as error:
            raise BudgetError(f"{source.name}: {error}") from None

    def plan_ahead(self, source: Source, demand: Demand) -> Plan:
        """The plan that a scan will make, so that a job can be refused before it starts."""
        return self.suited_to(source, demand).plan(source, demand)

    def check_fits_a_page(self) -> None:
        self.side_by_side(0)

    @property
    def spare_bytes(self) -> int:
        return max(0, self.budget - self.process_bytes)

    def less(self, taken: int) -> Resources:
        return replace(self, process_bytes=self.process_bytes + taken)

    def side_by_side(self, pages: int) -> tuple[int, Resources]:
        """How many pages one process labels at once, and the resources of each."""
        if self.cluster:  # Its threads all take pages, whatever we would prefer.
            slots = self.cluster.threads_per_process
            share = share_out(self.budget, self.process_bytes + CLUSTER_BYTES, 1)[1] // slots
            return slots, Resources(share, 1, process_bytes=0)
        slots, share = share_out(self.budget, self.process_bytes, min(self.workers, pages))
        return slots, Resources(share, self.workers // slots, process_bytes=0)

    def locally(self) -> Resources:
        return replace(self, cluster=None, process_bytes=self.process_bytes + CLUSTER_BYTES)

    def suited_to(self, source: Source, demand: Demand, folder: Folder | None = None) -> Resources:
        """These resources, less the cluster where its workers could not reach the pixels."""
        if self.cluster is None:
            return self
        unshared = folder and not folder.is_local and self.plan(source, demand).spool
        return self.locally() if demand.ordered or unshared or source.identity() is None else self
