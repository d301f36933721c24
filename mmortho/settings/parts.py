"""Finding the parts of a config."""

from collections.abc import Iterator, Mapping

from mmengine.config import Config, ConfigDict

SPLITS = ("train", "val", "test")
OUR_DATASETS = ("CocoFormatDataset", "ClassFolderDataset")
LOCATION = ("data_root", "ann_file", "data_prefix", "label_format", "subset")


def nested_dicts(node: object) -> Iterator[ConfigDict]:
    """Every dict in a config, or in a part of one."""
    if isinstance(node, dict | Config):
        yield node
        node = list(node.values())
    if isinstance(node, list | tuple):
        for child in node:
            yield from nested_dicts(child)


def type_name(part: Mapping[str, object] | None) -> str:
    """The class that a dict names, without its scope."""
    kind = (part or {}).get("type", "")
    return getattr(kind, "__name__", str(kind)).rpartition(".")[2]


def is_classifier(cfg: Config) -> bool:
    return cfg.get("default_scope") == "mmpretrain"


def dataset_cfg(cfg: Config, split: str) -> ConfigDict:
    """The data set of ``"train"``, ``"val"`` or ``"test"``, inside any wrappers; empty if none."""
    dataset = cfg.get(f"{split}_dataloader")
    while dataset and dataset.get("dataset"):
        dataset = dataset["dataset"]
    return dataset or ConfigDict()


def metrics(cfg: Config, split: str, *names: str) -> list[ConfigDict]:
    return [m for m in nested_dicts(cfg.get(f"{split}_evaluator")) if type_name(m) in names]


def scored_kinds(cfg: Config, split: str) -> list[str]:
    """Which of "bbox" and "segm" the config's metrics score; boxes, if they name neither."""
    asked = str([metric.get("metric") for metric in nested_dicts(cfg.get(f"{split}_evaluator"))])
    return [kind for kind in ("bbox", "segm") if kind in asked] or ["bbox"]


def loads_files(dataset: ConfigDict) -> bool:
    """If not, its pipeline starts from RGB arrays, as CIFAR's does. Files are read as BGR."""
    steps = map(type_name, nested_dicts(dataset.get("pipeline")))
    return type_name(dataset) in OUR_DATASETS or "LoadImageFromFile" in steps


def preprocessor_cfg(cfg: Config) -> ConfigDict:
    return cfg.model.get("data_preprocessor") or cfg.get("data_preprocessor") or ConfigDict()


def names_pretrained(init_cfg: object) -> bool:
    return any(type_name(step) == "Pretrained" for step in nested_dicts(init_cfg))


def without_initial_weights(model: ConfigDict) -> None:
    """A checkpoint will replace them, so nothing need be downloaded."""
    for part in nested_dicts(model):
        if names_pretrained(part.get("init_cfg")):
            part["init_cfg"] = None
        if part.get("pretrained"):
            part["pretrained"] = False if part["pretrained"] is True else None
