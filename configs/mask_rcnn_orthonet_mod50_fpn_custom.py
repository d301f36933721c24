# The recipe for your own data, with a light mask head.
_base_ = "faster_rcnn_orthonet_mod50_fpn_custom.py"

model = dict(
    type="MaskRCNN",
    data_preprocessor=dict(pad_mask=True),
    roi_head=dict(
        mask_roi_extractor=dict(
            _base_.model.roi_head.bbox_roi_extractor,
            roi_layer=dict(type="RoIAlign", output_size=14, sampling_ratio=0),
            finest_scale=56,
        ),
        mask_head=dict(
            type="FCNMaskHead",
            in_channels=64,
            conv_out_channels=64,
            norm_cfg=_base_.model.neck.norm_cfg,
            num_classes=80,
        ),
    ),
    train_cfg=dict(rcnn=dict(mask_size=28)),
    test_cfg=dict(rcnn=dict(mask_thr_binary=0.5)),
)

_base_.train_dataloader.dataset.pipeline[1].with_mask = True
_base_.val_dataloader.dataset.pipeline[2].with_mask = True
_base_.test_dataloader.dataset.pipeline[2].with_mask = True
val_evaluator = dict(metric=["bbox", "segm"])
test_evaluator = val_evaluator
default_hooks = dict(checkpoint=dict(save_best="coco/segm_mAP"))
