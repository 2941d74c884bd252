"""Data sets on disk: formats, splits, checks and augmentation. No torch."""
