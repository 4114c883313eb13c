"""Sentences, captions, cards and HTML, computed from the tables that a notebook ended with."""
