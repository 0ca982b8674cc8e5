"""The engine: events in, lists out."""
