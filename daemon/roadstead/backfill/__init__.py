"""Reservations for work that keeps being overtaken, backfill around them, and estimated starts."""
