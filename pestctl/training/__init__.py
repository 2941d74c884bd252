"""Batches, the schedule and the loop."""
