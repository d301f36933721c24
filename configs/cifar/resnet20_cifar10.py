_base_ = "../_base_/cifar10.py"

model = dict(
    backbone=dict(type="mmortho.CifarResNet", depth=20, zero_init_residual=False),
    head=dict(in_channels=64),
)
