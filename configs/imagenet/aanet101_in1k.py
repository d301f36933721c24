_base_ = "aanet50_in1k.py"

model = dict(backbone=dict(depth=101))
