"""Judging models on ratings that they have not seen: their predictions, and their lists."""
