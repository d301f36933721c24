"""A module for each format, with ``find(folder)``, which knows its own, and ``read(place)``."""

from types import ModuleType

from . import class_folders, coco, labelme, voc, yolo

FORMATS: dict[str, ModuleType] = {
    "coco": coco,
    "yolo": yolo,
    "voc": voc,
    "labelme": labelme,
    "class_folders": class_folders,
}
