"""The one order in which a config is edited: read, data, recipe, flags, and the overrides last."""

import copy

from mmengine.config import Config

from . import backbone, data, epochs, families, flags, labels, picks, recipe
from .blame import blaming_the_config
from .config_files import as_run_config, read_config
from .embedded import embedded_config
from .image_size import input_size, set_image_size
from .overrides import apply_overrides, import_custom_modules, with_test_following_val
from .run import Options, Run


def _read(options: Options) -> Run:
    import_custom_modules(options.overrides)
    if isinstance(options.config, Config):
        cfg = as_run_config(copy.deepcopy(options.config))
    elif options.config:
        cfg = read_config(options.config)
    else:
        assert options.checkpoint is not None
        cfg = embedded_config(options.checkpoint)
    run = Run(cfg, options, with_test_following_val(cfg, options.overrides))
    flags.choose_place(run)
    return run


def configure(options: Options) -> Run:
    """A step that depends on a setting reads it from ``run.preview()``, so overrides count."""
    run = _read(options)
    with blaming_the_config("The options do not suit the config"):
        data.point_at_data(run)
        labels.fit_to_data(run)

        picks.pick_size_and_length(run)
        recipe.use_safe_parts(run)
        recipe.fit_rate_to_batch(run)
        epochs.fit_schedule_to_epochs(run)
        picks.pick_intervals(run)

        set_image_size(run)
        backbone.set_attention(run)
        backbone.set_initial_weights(run)
        flags.set_switches(run)

        apply_overrides(run.cfg, run.overrides)
    if input_size(run.cfg) != (run.image_size, run.image_size):  # An override has won.
        run.image_size = None
    if options.job == "train":
        families.require_what_training_needs(run.cfg)
    return run
