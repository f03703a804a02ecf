"""Planes to files. Each writer says which planes it needs, and how much memory."""
