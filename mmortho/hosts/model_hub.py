"""Lets ``mmpretrain.get_model`` find our classifiers by their configs' names."""

from types import ModuleType

from ..catalog import shipped_configs


def list_our_classifiers(api: ModuleType) -> None:
    for name, path in shipped_configs().items():
        # MMPretrain's own names have hyphens or a batch size, so none is displaced.
        if path.parent.name != "configs":  # The detectors lie at the top.
            entry = api.Model(name=name, config=str(path), metadata={})
            api.ModelHub._models_dict.setdefault(name, entry)
