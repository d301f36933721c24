_base_ = "resnet32_cifar10.py"

# The paper's headline figure for this network is that of its best wavelet (Table 3).
model = dict(backbone=dict(wavelet_stages=(3,), wavelet="bior2.2"))
