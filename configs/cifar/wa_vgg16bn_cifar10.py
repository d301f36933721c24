_base_ = "vgg16bn_cifar10.py"

model = dict(backbone=dict(wavelet_stages=(1, 2, 3, 4, 5), wavelet="haar"))
