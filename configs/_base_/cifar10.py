# The recipe of the Wavelet-Attention paper.
_base_ = "classification.py"

model = dict(
    data_preprocessor=dict(
        mean=[255 * value for value in (0.4914, 0.4822, 0.4465)],
        std=[255 * value for value in (0.2023, 0.1994, 0.2010)],
        to_rgb=False,
    ),
    backbone=dict(out_indices=(-1,)),
    head=dict(type="LinearClsHead", num_classes=10),
)

# The resize leaves CIFAR as it is, and fits the images of --data.
train_dataloader = dict(
    dataset=dict(
        type="CIFAR10",
        data_root="data/cifar10",
        split="train",
        pipeline=[
            dict(type="Resize", scale=32, interpolation="area"),
            dict(type="RandomCrop", crop_size=32, padding=4),
            dict(type="RandomFlip", prob=0.5),
            dict(type="PackInputs"),
        ],
    )
)
val_dataloader = dict(
    dataset=dict(
        type="CIFAR10",
        data_root="data/cifar10",
        split="test",
        test_mode=True,
        pipeline=[dict(type="Resize", scale=32, interpolation="area"), dict(type="PackInputs")],
    )
)
test_dataloader = val_dataloader

train_cfg = dict(type="EpochBasedTrainLoop", max_epochs=160, val_interval=1)
optim_wrapper = dict(optimizer=dict(weight_decay=5e-4))
param_scheduler = [dict(type="MultiStepLR", milestones=[80, 120], gamma=0.1, by_epoch=True)]
