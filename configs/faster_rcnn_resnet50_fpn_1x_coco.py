_base_ = "_base_/faster_rcnn_fpn.py"

model = dict(backbone=dict(type="mmortho.AttentionResNet"))
