"""Faster ways to compute what the layers do, in plain torch. Each has a plain twin."""
