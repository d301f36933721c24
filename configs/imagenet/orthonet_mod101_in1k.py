_base_ = "orthonet_mod50_in1k.py"

model = dict(backbone=dict(depth=101))
