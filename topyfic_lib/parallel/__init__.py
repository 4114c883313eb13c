"""Multithreading whose results do not depend on the thread count."""
