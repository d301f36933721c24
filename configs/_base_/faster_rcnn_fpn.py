# Faster R-CNN with an FPN, in MMDetection's standard settings. Each config names its backbone.
_base_ = "coco_1x.py"


def _targets(positive, negative, boxes, positive_share, add_truth):
    return dict(
        assigner=dict(
            type="MaxIoUAssigner", pos_iou_thr=positive, neg_iou_thr=negative, min_pos_iou=negative
        ),
        sampler=dict(
            type="RandomSampler",
            num=boxes,
            pos_fraction=positive_share,
            add_gt_as_proposals=add_truth,
        ),
        pos_weight=-1,
    )


def _proposals(per_level):
    nms = dict(type="nms", iou_threshold=0.7)
    return dict(nms_pre=per_level, max_per_img=1000, nms=nms, min_bbox_size=0)


model = dict(
    type="FasterRCNN",
    data_preprocessor=dict(
        type="DetDataPreprocessor",
        mean=[123.675, 116.28, 103.53],
        std=[58.395, 57.12, 57.375],
        bgr_to_rgb=True,
        pad_size_divisor=32,
    ),
    backbone=dict(
        depth=50,
        frozen_stages=1,
        norm_eval=True,
        norm_cfg=dict(type="BN", requires_grad=True),
        init_cfg=dict(type="Pretrained", checkpoint="hf://timm/resnet50.tv_in1k"),
    ),
    neck=dict(type="FPN", in_channels=[256, 512, 1024, 2048], out_channels=256, num_outs=5),
    rpn_head=dict(
        type="RPNHead",
        in_channels=256,
        anchor_generator=dict(
            type="AnchorGenerator", scales=[8], ratios=[0.5, 1.0, 2.0], strides=[4, 8, 16, 32, 64]
        ),
        loss_bbox=dict(type="L1Loss"),
    ),
    roi_head=dict(
        type="StandardRoIHead",
        bbox_roi_extractor=dict(
            type="SingleRoIExtractor",
            roi_layer=dict(type="RoIAlign", output_size=7, sampling_ratio=0),
            out_channels=256,
            featmap_strides=[4, 8, 16, 32],
        ),
        bbox_head=dict(type="Shared2FCBBoxHead", num_classes=80, loss_bbox=dict(type="L1Loss")),
    ),
    train_cfg=dict(
        rpn=dict(_targets(0.7, 0.3, 256, 0.5, add_truth=False), allowed_border=-1),
        rpn_proposal=_proposals(2000),
        rcnn=_targets(0.5, 0.5, 512, 0.25, add_truth=True),
    ),
    test_cfg=dict(
        rpn=_proposals(1000),
        rcnn=dict(score_thr=0.05, nms=dict(type="nms", iou_threshold=0.5), max_per_img=100),
    ),
)
