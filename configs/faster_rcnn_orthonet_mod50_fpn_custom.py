# For your own data: a light head, which a few hundred images can train, AdamW and a cosine.
_base_ = "faster_rcnn_orthonet_mod50_fpn_1x_coco.py"

# Without --image-size, the size at which small objects are 24 pixels across. Without --epochs,
# enough to see this many images. Each stays between its two limits.
from_data = dict(object_side=24, sizes=(320, 1024), images_seen=3000, epochs=(12, 100))

model = dict(
    backbone=dict(frozen_stages=3),
    neck=dict(out_channels=64, norm_cfg=dict(type="GN", num_groups=8)),
    rpn_head=dict(in_channels=64, feat_channels=64, anchor_generator=dict(scales=[6])),
    roi_head=dict(
        # Boxes are read from coarser levels than usual, which know more of what a thing is.
        bbox_roi_extractor=dict(out_channels=64, finest_scale=20),
        bbox_head=dict(
            in_channels=64,
            fc_out_channels=512,
            reg_class_agnostic=True,
            reg_decoded_bbox=True,
            loss_cls=dict(type="CrossEntropyLoss", loss_weight=4.0),
            loss_bbox=dict(type="GIoULoss", loss_weight=10.0),
        ),
    ),
    train_cfg=dict(
        rpn_proposal=dict(nms_pre=500, max_per_img=500), rcnn=dict(sampler=dict(num=128))
    ),
    test_cfg=dict(rpn=dict(nms_pre=500, max_per_img=300)),
)

_base_.train_dataloader.dataset.pipeline[2] = dict(
    type="RandomResize", scale=(1333, 800), ratio_range=(0.7, 1.2), keep_ratio=True
)
optim_wrapper = dict(
    optimizer=dict(_delete_=True, type="AdamW", lr=2e-3, weight_decay=0.05),
    # At a tenth of the rate, the backbone forgets what tells similar classes apart.
    paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=0.01)), bias_decay_mult=0.0),
    clip_grad=dict(max_norm=10),
)
param_scheduler = [
    dict(type="LinearLR", start_factor=0.05, by_epoch=False, begin=0, end=30),
    dict(type="CosineAnnealingLR", begin=0, end=12, convert_to_iter_based=True),
]
