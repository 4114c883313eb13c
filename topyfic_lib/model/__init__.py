"""Fitting, combining, storing and projecting topic models."""
