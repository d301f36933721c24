_base_ = "resnet20_cifar10.py"

model = dict(backbone=dict(wavelet_stages=(3,), wavelet="haar"))
