"""Benchmarks. Each rewrites its tables in the manual."""
