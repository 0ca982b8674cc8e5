"""Scoring answers, and what is written about a run."""
