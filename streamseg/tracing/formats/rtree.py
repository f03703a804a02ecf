"""GeoPackage's spatial index, packed from the leaves up.

SQLite takes ten times as long to index a feature as to store it. Features come tile by tile, so
neighbours in the table are neighbours on the map, and can simply share a node.
"""

from __future__ import annotations

import json
import sqlite3

import numpy as np

FANOUT = 51  # SQLite's own, which fixes the size of a node
ENTRY = np.dtype([("id", ">i8"), ("bounds", ">f4", 4)])
NODE = np.dtype([("depth", ">u2"), ("count", ">u2"), ("entries", ENTRY, FANOUT)])
ROOT = 1
OUTWARDS = np.array([-np.inf, np.inf] * 2, "f4")

# These keep the index right when a GIS edits the layer. The standard gives their names and terms.
ADD = (
    "INSERT OR REPLACE INTO {index} VALUES (NEW.fid, "
    "ST_MinX(NEW.geom), ST_MaxX(NEW.geom), ST_MinY(NEW.geom), ST_MaxY(NEW.geom));"
)
DROP = "DELETE FROM {index} WHERE id = OLD.fid;"
FULL, EMPTY = (
    "(NEW.geom NOT NULL AND NOT ST_IsEmpty(NEW.geom))",
    "(NEW.geom IS NULL OR ST_IsEmpty(NEW.geom))",
)
TRIGGERS = {
    "insert": ("INSERT", FULL, ADD),
    "update1": ("UPDATE OF geom", f"OLD.fid = NEW.fid AND {FULL}", ADD),
    "update2": ("UPDATE OF geom", f"OLD.fid = NEW.fid AND {EMPTY}", DROP),
    "update3": ("UPDATE", f"OLD.fid != NEW.fid AND {FULL}", DROP + ADD),
    "update4": (
        "UPDATE",
        f"OLD.fid != NEW.fid AND {EMPTY}",
        "DELETE FROM {index} WHERE id IN (OLD.fid, NEW.fid);",
    ),
    "delete": ("DELETE", "OLD.geom NOT NULL", DROP),
}


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


class RTree:
    def __init__(self, database: sqlite3.Connection, table: str) -> None:
        self._database, self._table = database, table
        self._waiting: list[np.ndarray] = [np.empty(0, ENTRY)]  # entries, for each level
        self._count, self._nodes = 0, ROOT
        database.execute(
            f"CREATE VIRTUAL TABLE {self._name()} USING rtree(id, minx, maxx, miny, maxy)"
        )

    def add(self, bounds: np.ndarray) -> None:
        """Of the next features. The index has single precision, so they are rounded outwards."""
        entries = np.empty(len(bounds), ENTRY)
        entries["id"] = self._count + 1 + np.arange(len(bounds))
        entries["bounds"] = np.nextafter(bounds.astype("f4"), OUTWARDS)
        self._count += len(bounds)
        self._push(0, entries)

    def finish(self) -> None:
        level = 0
        while level < len(self._waiting) - 1:
            self._push(level + 1, self._write(level, self._waiting[level][None]))
            level += 1
        self._nodes = ROOT - 1
        self._write(level, self._waiting[level][None])
        for name, (event, condition, action) in TRIGGERS.items():
            self._database.execute(
                f"CREATE TRIGGER {self._name('_' + name)} AFTER {event} ON {quoted(self._table)} "
                f"WHEN {condition} BEGIN {action.format(index=self._name())} END"
            )

    def _push(self, level: int, entries: np.ndarray) -> None:
        if level == len(self._waiting):
            self._waiting.append(entries[:0])
        entries = np.concatenate([self._waiting[level], entries], dtype=ENTRY)
        full = (len(entries) - 1) // FANOUT * FANOUT  # The last node may yet be the root.
        self._waiting[level] = entries[full:]
        if full > 0:
            self._push(level + 1, self._write(level, entries[:full].reshape(-1, FANOUT)))

    def _write(self, level: int, entries: np.ndarray) -> np.ndarray:
        """Store each row of entries as a node, and give the entries for these nodes."""
        first, (count, size) = self._nodes + 1, entries.shape
        nodes, above = np.zeros(count, NODE), np.empty(count, ENTRY)
        nodes["depth"], nodes["count"] = level * (first == ROOT), size
        nodes["entries"][:, :size] = entries
        self._nodes += count
        self._database.executemany(
            f"INSERT OR REPLACE INTO {self._name('_node')} VALUES (?, ?)",
            enumerate(map(np.void.tobytes, nodes), first),
        )
        self._database.execute(
            f"INSERT INTO {self._name('_parent' if level else '_rowid')} "
            f"SELECT value, ? + key / {FANOUT} FROM json_each(?)",
            (first, json.dumps(entries["id"].ravel().tolist())),
        )
        above["id"] = first + np.arange(count)
        above["bounds"][:, ::2] = entries["bounds"][..., ::2].min(axis=1, initial=np.inf)
        above["bounds"][:, 1::2] = entries["bounds"][..., 1::2].max(axis=1, initial=-np.inf)
        return above

    def _name(self, suffix: str = "") -> str:
        return quoted(f"rtree_{self._table}_geom{suffix}")
