_base_ = "../_base_/imagenet_256.py"

model = dict(backbone=dict(type="mmortho.OrthoNet"))
