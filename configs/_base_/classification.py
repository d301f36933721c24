_base_ = "runtime.py"
default_scope = "mmpretrain"
default_hooks = dict(visualization=dict(type="VisualizationHook", enable=False))
visualizer = dict(
    type="UniversalVisualizer", name="visualizer", vis_backends=[dict(type="LocalVisBackend")]
)
env_cfg = dict(cudnn_benchmark=True)

model = dict(type="ImageClassifier", neck=dict(type="GlobalAveragePooling"))

train_dataloader = dict(
    batch_size=256,
    num_workers=min(__import__("os").cpu_count() or 1, 8),
    persistent_workers=True,
    pin_memory=True,
    collate_fn=dict(type="default_collate"),
    sampler=dict(type="DefaultSampler", shuffle=True),
)
val_dataloader = dict(
    train_dataloader, pin_memory=False, sampler=dict(type="DefaultSampler", shuffle=False)
)
val_evaluator = dict(type="Accuracy", topk=(1, 5))
test_dataloader = val_dataloader
test_evaluator = val_evaluator

optim_wrapper = dict(type="OptimWrapper", optimizer=dict(type="SGD", lr=0.1, momentum=0.9))
# The rate is 0.1 for each 256 images of the total batch.
auto_scale_lr = dict(enable=True, base_batch_size=256)
