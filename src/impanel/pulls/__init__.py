"""Reviewing a pull request: its state between reviews, and what is posted there."""
