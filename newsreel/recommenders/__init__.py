"""The recommenders: a file per family, each listed in `registry.py`."""
