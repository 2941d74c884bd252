"""Accuracy and cost."""
