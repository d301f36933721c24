_base_ = "../_base_/cifar100.py"

model = dict(
    backbone=dict(type="mmortho.CifarResNet", depth=32, zero_init_residual=False),
    head=dict(in_channels=64),
)
