"""The memory and the workers that a job may use, and the plans that they allow."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from streamseg.engine.cluster import Cluster
from streamseg.engine.plan import MB, PROCESS_BYTES, Demand, Plan, library_bytes, refusal
from streamseg.engine.planner import cluster_plan, least_bytes, make_plan
from streamseg.errors import BudgetError
from streamseg.readers import Header, Source
from streamseg.store.paths import StorePath

CLUSTER_BYTES = 40 * MB  # dask.distributed, once loaded
PAGE_BYTES = 80 * MB  # the least share for one of several pages at once
LEAST_JOB_BYTES = 10 * MB


class Need(NamedTuple):
    """One pass that a job will make."""

    name: str
    header: Header
    demand: Demand


@dataclass(frozen=True)
class Resources:
    budget: int  # bytes, for this process and for each worker process of a cluster
    workers: int
    cluster: Cluster | None = None
    process_bytes: int = PROCESS_BYTES  # of the budget, what is taken before a job starts
    # A library stays in memory after the image that loaded it. All copies share this set.
    libraries: set[str] = field(default_factory=set)
    paid_for: frozenset[str] = frozenset()  # libraries that were taken off before sharing out

    def plan(self, source: Source, demand: Demand) -> Plan:
        self.load([Need(source.name, source.header, demand)])
        try:
            if not self.cluster:
                return make_plan(source.header, demand, self.budget, self.workers, self.taken_bytes)
            threads = self.cluster.threads_per_process
            return cluster_plan(source.header, demand, self.budget, self.taken_bytes, threads)
        except BudgetError as error:
            raise BudgetError(f"{source.name}: {error}") from None

    def plan_ahead(self, source: Source, demand: Demand) -> Plan:
        """The plan that a pass will make."""
        return self.suited_to(source, demand).plan(source, demand)

    def require(self, needs: Iterable[Need]) -> int:
        """Refuse a job before it starts, naming a budget that does for all of its passes.

        Returns the bytes that each thread has to spare.
        """
        names = {(header, demand): name for name, header, demand in needs}
        self.load(Need(name, *pair) for pair, name in names.items())
        threads = self.cluster.threads_per_process if self.cluster else 1
        least = {pair: least_bytes(*pair) * (1 if pair[1].ordered else threads) for pair in names}
        worst = max(least, key=least.__getitem__)
        if (needed := self.taken_bytes + least[worst]) > self.budget:
            raise BudgetError(f"{names[worst]}: {refusal(self.budget, needed)}")
        return (self.budget - needed) // threads

    def fits(self, needs: Iterable[Need]) -> bool:
        try:
            return self.require(needs) >= 0
        except BudgetError:
            return False

    def load(self, needs: Iterable[Need]) -> None:
        for need in needs:
            self.libraries.update(need.header.libraries, need.demand.libraries)

    def check_fits_a_page(self) -> None:
        if self.budget < self.taken_bytes + LEAST_JOB_BYTES:
            raise refusal(self.budget, self.taken_bytes + LEAST_JOB_BYTES)

    @property
    def taken_bytes(self) -> int:
        loaded = library_bytes(self.libraries - self.paid_for)
        return self.process_bytes + loaded + CLUSTER_BYTES * bool(self.cluster)

    @property
    def spare_bytes(self) -> int:
        return max(0, self.budget - self.taken_bytes)

    def less(self, taken: int) -> Resources:
        return replace(self, process_bytes=self.process_bytes + taken)

    def side_by_side(self, pages: int, least: int = PAGE_BYTES) -> tuple[int, Resources]:
        """How many pages one process labels at once, and the resources of each.

        `least` is what most pages need. A second page gains more than the first one's cache does.
        """
        if self.cluster:  # Its threads all take pages, whatever we would prefer.
            slots, workers = self.cluster.threads_per_process, 1
        else:
            room = max(self.spare_bytes // PAGE_BYTES, min(2, self.spare_bytes // least))
            slots = max(1, min(self.workers, pages, room))
            workers = self.workers // slots
        share, paid_for = self.spare_bytes // slots, frozenset(self.libraries)
        return slots, Resources(share, workers, None, 0, self.libraries, paid_for)

    def locally(self) -> Resources:
        return replace(self.less(CLUSTER_BYTES), cluster=None) if self.cluster else self

    def suited_to(
        self, source: Source, demand: Demand, folder: StorePath | None = None
    ) -> Resources:
        """These resources, less the cluster where its workers could not reach the pixels."""
        if self.cluster is None or demand.ordered or source.identity() is None:
            return self.locally()
        is_unshared = folder and not folder.is_local and self.plan(source, demand).spool
        return self.locally() if is_unshared else self
