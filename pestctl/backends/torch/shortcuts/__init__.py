"""Modules that give a model's results with less work. A back end swaps them into its own copy of a detector."""
