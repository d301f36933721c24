_base_ = "faster_rcnn_fpn.py"

model = dict(
    type="MaskRCNN",
    data_preprocessor=dict(pad_mask=True),
    # The paper freezes BatchNorm's weight and bias here, and not in Faster R-CNN.
    backbone=dict(norm_cfg=dict(requires_grad=False)),
    roi_head=dict(
        mask_roi_extractor=dict(
            _base_.model.roi_head.bbox_roi_extractor,
            roi_layer=dict(type="RoIAlign", output_size=14, sampling_ratio=0),
        ),
        mask_head=dict(type="FCNMaskHead", num_classes=80),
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
