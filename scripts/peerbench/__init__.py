"""The parts of scripts/peers.py. Nothing here imports mlrec, so the scores do not depend on it."""
