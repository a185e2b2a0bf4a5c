"""Fits the model that accepts alignments, on generated flights with known poses."""
