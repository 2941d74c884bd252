"""The detectors: one contract, one file each."""
