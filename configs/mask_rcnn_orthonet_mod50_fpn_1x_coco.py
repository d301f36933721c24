_base_ = "_base_/mask_rcnn_fpn.py"

model = dict(backbone=dict(type="mmortho.OrthoNet", variant="mod"))
