_base_ = "faster_rcnn_orthonet_mod50_fpn_1x_coco.py"

model = dict(backbone=dict(depth=101, init_cfg=dict(checkpoint="hf://timm/resnet101.tv_in1k")))
