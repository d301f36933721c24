"""Timing ours beside the stock stack. Each contender runs in a process of its own."""
