"""Finding and reading users' data sets. Only :mod:`.datasets` needs an mm package."""
