_base_ = "vgg16bn_cifar100.py"

model = dict(backbone=dict(wavelet_stages=(1, 2, 3, 4, 5), wavelet="haar"))
