_base_ = "seresnet50_in1k.py"

model = dict(backbone=dict(depth=34), head=dict(in_channels=512))
