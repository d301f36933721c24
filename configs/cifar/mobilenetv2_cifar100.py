_base_ = "../_base_/cifar100.py"

model = dict(backbone=dict(type="mmortho.CifarMobileNetV2"), head=dict(in_channels=1280))
