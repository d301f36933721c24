# OrthoNet's recipe, with the schedule of the authors' code.
_base_ = "classification.py"

model = dict(
    data_preprocessor=dict(
        mean=[123.675, 116.28, 103.53], std=[58.395, 57.12, 57.375], to_rgb=True
    ),
    backbone=dict(depth=50, out_indices=(3,), zero_init_residual=False),
    head=dict(
        type="LinearClsHead",
        in_channels=2048,
        num_classes=1000,
        loss=dict(type="LabelSmoothLoss", label_smooth_val=0.1),
    ),
)

train_dataloader = dict(
    dataset=dict(
        type="mmortho.ClassFolderDataset",
        data_root="data/imagenet",
        data_prefix="train",
        pipeline=[
            dict(type="LoadImageFromFile"),
            dict(
                type="RandomResizedCrop",
                scale=256,
                backend="pillow",
                crop_ratio_range=(0.1, 1.0),
                aspect_ratio_range=(0.8, 1.25),
            ),
            dict(type="RandomFlip", prob=0.5),
            dict(type="PackInputs"),
        ],
    )
)
val_dataloader = dict(
    dataset=dict(
        type="mmortho.ClassFolderDataset",
        data_root="data/imagenet",
        data_prefix="val",
        test_mode=True,
        pipeline=[
            dict(type="LoadImageFromFile"),
            dict(type="ResizeEdge", scale=256, edge="short", backend="pillow"),
            dict(type="CenterCrop", crop_size=256),
            dict(type="PackInputs"),
        ],
    )
)
test_dataloader = val_dataloader

train_cfg = dict(type="EpochBasedTrainLoop", max_epochs=100, val_interval=1)
optim_wrapper = dict(optimizer=dict(weight_decay=1e-4))
param_scheduler = [
    dict(type="LinearLR", start_factor=1e-4, begin=0, end=5, convert_to_iter_based=True),
    dict(type="CosineAnnealingLR", begin=5, end=100, convert_to_iter_based=True),
]
