"""COCO scores. Only :mod:`.metric` needs an mm package."""
