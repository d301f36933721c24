_base_ = "../_base_/imagenet_224.py"

model = dict(
    backbone=dict(
        type="mmortho.AttentionResNet",
        attention=dict(kind="gsop", sampling_stride=(2, 1, 1, 1)),
        variant="last",
        strides=(1, 2, 2, 1),
    )
)
