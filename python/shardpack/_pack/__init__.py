"""Packing from Python: build, merge, index and the Writer."""
