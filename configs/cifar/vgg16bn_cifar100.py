_base_ = "../_base_/cifar100.py"

model = dict(
    backbone=dict(type="mmortho.CifarVGG"),
    head=dict(
        type="StackedLinearClsHead", in_channels=512, mid_channels=[4096, 4096], dropout_rate=0.5
    ),
)
