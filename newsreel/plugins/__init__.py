"""Recommenders written in plain Python: their interface, how they are found, and how they are run."""
