"""The `newsreel` command."""
