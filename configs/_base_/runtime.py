# Importing mmortho first lets the hosts run without compiled mmcv.
custom_imports = dict(imports=["mmortho"])
runner_type = "mmortho.SafeRunner"

default_hooks = dict(
    logger=dict(type="LoggerHook", interval=50),
    checkpoint=dict(type="CheckpointHook", interval=1, max_keep_ckpts=3, save_best="auto"),
)
# The log averages a training loss over recent steps; val_loss must not be averaged over epochs.
log_processor = dict(window_size=50, mean_pattern="^(?!val_loss).*(loss|time|grad_norm)")
env_cfg = dict(mp_cfg=dict(mp_start_method="fork"), dist_cfg=dict(backend="nccl"))
val_cfg = dict(type="mmortho.LossValLoop")
test_cfg = dict(type="TestLoop")
log_level = "INFO"
load_from = None
resume = False
