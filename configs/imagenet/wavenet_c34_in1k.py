_base_ = "../_base_/imagenet_256.py"

model = dict(
    backbone=dict(
        type="mmortho.AttentionResNet",
        depth=34,
        attention=dict(kind="wavenet", filter_size=(64, 32, 16, 8)),
    ),
    head=dict(in_channels=512),
)
