"""Losses and solvers: arrays in, arrays out."""
