Collections:
- Name: Wavelet-Attention
  README: configs/methods/wavelet_attention/README.md
  Paper:
    Title: Wavelet-Attention CNN for Image Classification
    URL: https://arxiv.org/abs/2201.09271
Models:
- Name: wa_mobilenetv2_cifar10
  In Collection: Wavelet-Attention
  Config: configs/cifar/wa_mobilenetv2_cifar10.py
  Metadata:
    Training Data: CIFAR-10
    Figures: Published in Table 4 of arXiv 2201.09271; not measured here
  Results:
  - Task: Image Classification
    Dataset: CIFAR-10
    Metrics:
      Top 1 Accuracy: 93.14
- Name: wa_mobilenetv2_cifar100
  In Collection: Wavelet-Attention
  Config: configs/cifar/wa_mobilenetv2_cifar100.py
  Metadata:
    Training Data: CIFAR-100
    Figures: Published in Table 4 of arXiv 2201.09271; not measured here
  Results:
  - Task: Image Classification
    Dataset: CIFAR-100
    Metrics:
      Top 1 Accuracy: 72.91
- Name: wa_resnet20_cifar10
  In Collection: Wavelet-Attention
  Config: configs/cifar/wa_resnet20_cifar10.py
  Metadata:
    Training Data: CIFAR-10
    Figures: Published in Table 4 of arXiv 2201.09271; not measured here
  Results:
  - Task: Image Classification
    Dataset: CIFAR-10
    Metrics:
      Top 1 Accuracy: 92.57
- Name: wa_resnet20_cifar100
  In Collection: Wavelet-Attention
  Config: configs/cifar/wa_resnet20_cifar100.py
  Metadata:
    Training Data: CIFAR-100
    Figures: Published in Table 4 of arXiv 2201.09271; not measured here
  Results:
  - Task: Image Classification
    Dataset: CIFAR-100
    Metrics:
      Top 1 Accuracy: 69.03
- Name: wa_resnet32_cifar10
  In Collection: Wavelet-Attention
  Config: configs/cifar/wa_resnet32_cifar10.py
  Metadata:
    Training Data: CIFAR-10
    Figures: Published in Table 4 of arXiv 2201.09271; not measured here
  Results:
  - Task: Image Classification
    Dataset: CIFAR-10
    Metrics:
      Top 1 Accuracy: 93.56
- Name: wa_resnet32_cifar100
  In Collection: Wavelet-Attention
  Config: configs/cifar/wa_resnet32_cifar100.py
  Metadata:
    Training Data: CIFAR-100
    Figures: Published in Table 4 of arXiv 2201.09271; not measured here
  Results:
  - Task: Image Classification
    Dataset: CIFAR-100
    Metrics:
      Top 1 Accuracy: 70.56
- Name: wa_resnet56_cifar10
  In Collection: Wavelet-Attention
  Config: configs/cifar/wa_resnet56_cifar10.py
  Metadata:
    Training Data: CIFAR-10
    Figures: Published in Table 4 of arXiv 2201.09271; not measured here
  Results:
  - Task: Image Classification
    Dataset: CIFAR-10
    Metrics:
      Top 1 Accuracy: 93.63
- Name: wa_resnet56_cifar100
  In Collection: Wavelet-Attention
  Config: configs/cifar/wa_resnet56_cifar100.py
  Metadata:
    Training Data: CIFAR-100
    Figures: Published in Table 4 of arXiv 2201.09271; not measured here
  Results:
  - Task: Image Classification
    Dataset: CIFAR-100
    Metrics:
      Top 1 Accuracy: 71.9
- Name: wa_vgg16bn_cifar10
  In Collection: Wavelet-Attention
  Config: configs/cifar/wa_vgg16bn_cifar10.py
  Metadata:
    Training Data: CIFAR-10
    Figures: Published in Table 4 of arXiv 2201.09271; not measured here
  Results:
  - Task: Image Classification
    Dataset: CIFAR-10
    Metrics:
      Top 1 Accuracy: 93.89
- Name: wa_vgg16bn_cifar100
  In Collection: Wavelet-Attention
  Config: configs/cifar/wa_vgg16bn_cifar100.py
  Metadata:
    Training Data: CIFAR-100
    Figures: Published in Table 4 of arXiv 2201.09271; not measured here
  Results:
  - Task: Image Classification
    Dataset: CIFAR-100
    Metrics:
      Top 1 Accuracy: 73.66
- Name: faster_rcnn_waresnet50_fpn_1x_coco
  In Collection: Wavelet-Attention
  Config: configs/faster_rcnn_waresnet50_fpn_1x_coco.py
  Metadata:
    Training Data: COCO
- Name: waresnet50_in1k
  In Collection: Wavelet-Attention
  Config: configs/imagenet/waresnet50_in1k.py
  Metadata:
    Training Data: ImageNet-1k
- Name: mask_rcnn_waresnet50_fpn_1x_coco
  In Collection: Wavelet-Attention
  Config: configs/mask_rcnn_waresnet50_fpn_1x_coco.py
  Metadata:
    Training Data: COCO
