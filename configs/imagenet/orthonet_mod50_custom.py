# For your own classes: fine-tuning from ImageNet, with AdamW, a cosine and gentle crops.
_base_ = "orthonet_mod50_in1k.py"

# Without --image-size, twice the images' own side. Without --epochs, enough to see this many
# images. Each stays between its two limits.
from_data = dict(enlargement=2, sizes=(64, 224), images_seen=10000, epochs=(5, 30))

model = dict(
    backbone=dict(
        frozen_stages=1,
        init_cfg=dict(type="Pretrained", checkpoint="hf://timm/resnet50.tv_in1k"),
    )
)

_base_.train_dataloader.dataset.pipeline[1].crop_ratio_range = (0.6, 1.0)
train_dataloader = dict(batch_size=32)
val_dataloader = dict(batch_size=32)
test_dataloader = dict(batch_size=32)

optim_wrapper = dict(
    optimizer=dict(_delete_=True, type="AdamW", lr=2e-3, weight_decay=0.05),
    paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=0.1)), bias_decay_mult=0.0),
)
auto_scale_lr = dict(enable=False, base_batch_size=32)
param_scheduler = [
    dict(type="LinearLR", start_factor=0.05, by_epoch=False, begin=0, end=30),
    dict(type="CosineAnnealingLR", begin=0, end=100, convert_to_iter_based=True),
]
