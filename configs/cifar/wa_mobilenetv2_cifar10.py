_base_ = "mobilenetv2_cifar10.py"

model = dict(backbone=dict(wavelet_stages=(3, 4, 6), wavelet="haar"))
