"""Chooses the fastest plan that fits a budget. These are pure functions."""

from __future__ import annotations

import math
from dataclasses import replace

from streamseg.engine.footprint import image_bytes, project, reading_bytes
from streamseg.engine.layouts import LONG_RUN, Layout, cost_of, cost_on_cluster, layouts_for
from streamseg.engine.plan import LIKELY_WANT, PROCESS_BYTES, TILE, Demand, Plan, refusal
from streamseg.geometry import Grid
from streamseg.readers import Header

LEAST_CLUSTER_TASKS = 64
REMOTE_STORAGE = {"HTTP", "object store"}  # among a header's libraries
MOST_FETCHES = 9  # a tile's own chunk, and those around it


def make_plan(
    header: Header, demand: Demand, budget: int, workers: int, process_bytes: int = PROCESS_BYTES
) -> Plan:
    """The fastest plan for at most `workers` threads that fits `budget`."""
    costs = {layout: cost_of(header, demand, layout) for layout in layouts_for(header, demand)}
    process_bytes += _slack_bytes(header, demand, budget - process_bytes)
    plan = _fastest(header, demand, costs, budget, workers, process_bytes)
    if plan is None:
        raise refusal(budget, process_bytes + least_bytes(header, demand))
    return _with_fetches(_spend_the_rest(plan, header, demand, budget), header, budget)


def cluster_plan(
    header: Header, demand: Demand, budget: int, process_bytes: int, threads: int
) -> Plan:
    """A plan for worker processes of `threads` each. Their tasks share nothing but the budget."""
    layouts = _without_memory_spool(header, demand)
    costs = {layout: cost_on_cluster(header, demand, layout) for layout in layouts}
    process_bytes += threads * _slack_bytes(header, demand, (budget - process_bytes) // threads)
    share = (budget - process_bytes) // threads
    plan = _fastest(header, demand, costs, share, 1, 0)
    if plan is None:
        raise refusal(budget, process_bytes + threads * least_bytes(header, demand))
    granted = min(demand.wanted_bytes, share - plan.projected_bytes)
    plan = replace(plan, granted_bytes=granted, projected_bytes=plan.projected_bytes + granted)
    plan = _with_fetches(plan, header, share)
    # A cluster may grow during a pass, so the tasks are never few.
    longest = LONG_RUN * TILE * TILE // math.prod(plan.tile)
    run = max(1, min(longest, Grid(header.shape, plan.tile).size // LEAST_CLUSTER_TASKS))
    return replace(plan, run=run, projected_bytes=process_bytes + threads * plan.projected_bytes)


def least_bytes(header: Header, demand: Demand) -> int:
    """What one thread needs, beside the process itself."""
    layouts = _without_memory_spool(header, demand)
    return min(project(header, demand, way, 1, 0).projected_bytes for way in layouts)


def _slack_bytes(header: Header, demand: Demand, room: int) -> int:
    """As much of the demand's slack as leaves the least plan its room."""
    if not demand.slack_bytes:
        return 0
    return min(demand.slack_bytes, max(0, room - least_bytes(header, demand)))


def _fastest(
    header: Header,
    demand: Demand,
    costs: dict[Layout, float],
    budget: int,
    workers: int,
    process_bytes: int,
) -> Plan | None:
    best, best_time = None, math.inf
    for layout, cost in sorted(costs.items(), key=lambda pair: pair[1]):
        for count in range(workers, 0, -1):
            if cost / count >= best_time:
                break
            plan = project(header, demand, layout, count, process_bytes)
            if (free := budget - plan.projected_bytes) >= 0:
                time = cost / count * _want_penalty(demand, free, count)
                best, best_time = (plan, time) if time < best_time else (best, best_time)
    return best


def _want_penalty(demand: Demand, free: int, workers: int) -> float:
    """A method that runs out of the bytes it wants is many times slower. It seldom needs all."""
    likely_need = min(demand.wanted_bytes, (1 + workers) * LIKELY_WANT)
    return 1 + 3 * max(0, likely_need - free) / max(1, likely_need)


def _spend_the_rest(plan: Plan, header: Header, demand: Demand, budget: int) -> Plan:
    free = budget - plan.projected_bytes
    whole = image_bytes(header) - plan.cache_bytes
    reads_again = demand.passes + demand.ordered > 1 and not plan.spool
    keeps_image = reads_again and whole + min(demand.wanted_bytes, free // 4) <= free
    kept = image_bytes(header) if demand.ordered else whole  # Bands then live beside the cache.
    if keeps_image and kept <= free:
        plan = replace(plan, cache_bytes=image_bytes(header))
        free -= kept
    granted = min(demand.wanted_bytes, free)
    return replace(plan, granted_bytes=granted, projected_bytes=budget - free + granted)


def _with_fetches(plan: Plan, header: Header, budget: int) -> Plan:
    """Remote chunks are mostly waited for, so spare memory goes to fetching a halo's at once."""
    if not (plan.halo and plan.cache_bytes and header.libraries & REMOTE_STORAGE):
        return plan
    each = plan.workers * reading_bytes(header)
    more = min(MOST_FETCHES - 1, (budget - plan.projected_bytes) // each)
    return replace(plan, fetches=1 + more, projected_bytes=plan.projected_bytes + more * each)


def _without_memory_spool(header: Header, demand: Demand) -> list[Layout]:
    return [layout for layout in layouts_for(header, demand) if layout.spool != "memory"]
