# FcaNet's recipe differs from OrthoNet's only in the crop.
_base_ = "imagenet_256.py"

_base_.train_dataloader.dataset.pipeline[1].scale = 224
_base_.val_dataloader.dataset.pipeline[2].crop_size = 224
_base_.test_dataloader.dataset.pipeline[2].crop_size = 224
