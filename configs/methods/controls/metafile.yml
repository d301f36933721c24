Collections:
- Name: Controls
  README: configs/methods/controls/README.md
Models:
- Name: mobilenetv2_cifar10
  In Collection: Controls
  Config: configs/cifar/mobilenetv2_cifar10.py
  Metadata:
    Training Data: CIFAR-10
    Figures: Published in Table 4 of arXiv 2201.09271; not measured here
  Results:
  - Task: Image Classification
    Dataset: CIFAR-10
    Metrics:
      Top 1 Accuracy: 91.88
- Name: mobilenetv2_cifar100
  In Collection: Controls
  Config: configs/cifar/mobilenetv2_cifar100.py
  Metadata:
    Training Data: CIFAR-100
    Figures: Published in Table 4 of arXiv 2201.09271; not measured here
  Results:
  - Task: Image Classification
    Dataset: CIFAR-100
    Metrics:
      Top 1 Accuracy: 71.37
- Name: resnet20_cifar10
  In Collection: Controls
  Config: configs/cifar/resnet20_cifar10.py
  Metadata:
    Training Data: CIFAR-10
    Figures: Published in Table 4 of arXiv 2201.09271; not measured here
  Results:
  - Task: Image Classification
    Dataset: CIFAR-10
    Metrics:
      Top 1 Accuracy: 92.44
- Name: resnet20_cifar100
  In Collection: Controls
  Config: configs/cifar/resnet20_cifar100.py
  Metadata:
    Training Data: CIFAR-100
    Figures: Published in Table 4 of arXiv 2201.09271; not measured here
  Results:
  - Task: Image Classification
    Dataset: CIFAR-100
    Metrics:
      Top 1 Accuracy: 68.64
- Name: resnet32_cifar10
  In Collection: Controls
  Config: configs/cifar/resnet32_cifar10.py
  Metadata:
    Training Data: CIFAR-10
    Figures: Published in Table 4 of arXiv 2201.09271; not measured here
  Results:
  - Task: Image Classification
    Dataset: CIFAR-10
    Metrics:
      Top 1 Accuracy: 92.96
- Name: resnet32_cifar100
  In Collection: Controls
  Config: configs/cifar/resnet32_cifar100.py
  Metadata:
    Training Data: CIFAR-100
    Figures: Published in Table 4 of arXiv 2201.09271; not measured here
  Results:
  - Task: Image Classification
    Dataset: CIFAR-100
    Metrics:
      Top 1 Accuracy: 69.66
- Name: resnet56_cifar10
  In Collection: Controls
  Config: configs/cifar/resnet56_cifar10.py
  Metadata:
    Training Data: CIFAR-10
    Figures: Published in Table 4 of arXiv 2201.09271; not measured here
  Results:
  - Task: Image Classification
    Dataset: CIFAR-10
    Metrics:
      Top 1 Accuracy: 93.51
- Name: resnet56_cifar100
  In Collection: Controls
  Config: configs/cifar/resnet56_cifar100.py
  Metadata:
    Training Data: CIFAR-100
    Figures: Published in Table 4 of arXiv 2201.09271; not measured here
  Results:
  - Task: Image Classification
    Dataset: CIFAR-100
    Metrics:
      Top 1 Accuracy: 71.75
- Name: vgg16bn_cifar10
  In Collection: Controls
  Config: configs/cifar/vgg16bn_cifar10.py
  Metadata:
    Training Data: CIFAR-10
    Figures: Published in Table 4 of arXiv 2201.09271; not measured here
  Results:
  - Task: Image Classification
    Dataset: CIFAR-10
    Metrics:
      Top 1 Accuracy: 93.5
- Name: vgg16bn_cifar100
  In Collection: Controls
  Config: configs/cifar/vgg16bn_cifar100.py
  Metadata:
    Training Data: CIFAR-100
    Figures: Published in Table 4 of arXiv 2201.09271; not measured here
  Results:
  - Task: Image Classification
    Dataset: CIFAR-100
    Metrics:
      Top 1 Accuracy: 73.17
- Name: faster_rcnn_resnet50_fpn_1x_coco
  In Collection: Controls
  Config: configs/faster_rcnn_resnet50_fpn_1x_coco.py
  Metadata:
    Training Data: COCO
    Figures: Published in Table III of arXiv 2311.03071; not measured here
  Results:
  - Task: Object Detection
    Dataset: COCO
    Metrics:
      box AP: 36.4
- Name: resnet101_in1k
  In Collection: Controls
  Config: configs/imagenet/resnet101_in1k.py
  Metadata:
    Training Data: ImageNet-1k
    Figures: Published in Table I of arXiv 2311.03071; not measured here
  Results:
  - Task: Image Classification
    Dataset: ImageNet-1k
    Metrics:
      Top 1 Accuracy: 78.72
      Top 5 Accuracy: 94.3
- Name: resnet34_in1k
  In Collection: Controls
  Config: configs/imagenet/resnet34_in1k.py
  Metadata:
    Training Data: ImageNet-1k
    Figures: Published in Table I of arXiv 2311.03071; not measured here
  Results:
  - Task: Image Classification
    Dataset: ImageNet-1k
    Metrics:
      Top 1 Accuracy: 74.58
      Top 5 Accuracy: 92.05
- Name: resnet50_in1k
  In Collection: Controls
  Config: configs/imagenet/resnet50_in1k.py
  Metadata:
    Training Data: ImageNet-1k
    Figures: Published in Table I of arXiv 2311.03071; not measured here
  Results:
  - Task: Image Classification
    Dataset: ImageNet-1k
    Metrics:
      Top 1 Accuracy: 77.27
      Top 5 Accuracy: 93.52
- Name: seresnet101_in1k
  In Collection: Controls
  Config: configs/imagenet/seresnet101_in1k.py
  Metadata:
    Training Data: ImageNet-1k
    Figures: Published in Table I of arXiv 2311.03071; not measured here
  Results:
  - Task: Image Classification
    Dataset: ImageNet-1k
    Metrics:
      Top 1 Accuracy: 79.19
      Top 5 Accuracy: 94.5
- Name: seresnet34_in1k
  In Collection: Controls
  Config: configs/imagenet/seresnet34_in1k.py
  Metadata:
    Training Data: ImageNet-1k
    Figures: Published in Table I of arXiv 2311.03071; not measured here
  Results:
  - Task: Image Classification
    Dataset: ImageNet-1k
    Metrics:
      Top 1 Accuracy: 74.83
      Top 5 Accuracy: 92.23
- Name: seresnet50_in1k
  In Collection: Controls
  Config: configs/imagenet/seresnet50_in1k.py
  Metadata:
    Training Data: ImageNet-1k
    Figures: Published in Table I of arXiv 2311.03071; not measured here
  Results:
  - Task: Image Classification
    Dataset: ImageNet-1k
    Metrics:
      Top 1 Accuracy: 77.86
      Top 5 Accuracy: 93.87
- Name: wavenet_c34_in1k
  In Collection: Controls
  Config: configs/imagenet/wavenet_c34_in1k.py
  Metadata:
    Training Data: ImageNet-1k
    Figures: Published in Table I of arXiv 2311.03071; not measured here
  Results:
  - Task: Image Classification
    Dataset: ImageNet-1k
    Metrics:
      Top 1 Accuracy: 75.06
      Top 5 Accuracy: 92.376
- Name: gsopnet50_in1k
  In Collection: Controls
  Config: configs/imagenet/gsopnet50_in1k.py
  Metadata:
    Training Data: ImageNet-1k
    Figures: Published in Table I of arXiv 2311.03071; not measured here
  Results:
  - Task: Image Classification
    Dataset: ImageNet-1k
    Metrics:
      Top 1 Accuracy: 79.01
      Top 5 Accuracy: 94.35
- Name: aanet50_in1k
  In Collection: Controls
  Config: configs/imagenet/aanet50_in1k.py
  Metadata:
    Training Data: ImageNet-1k
    Figures: Published in Table I of arXiv 2311.03071; not measured here
  Results:
  - Task: Image Classification
    Dataset: ImageNet-1k
    Metrics:
      Top 1 Accuracy: 77.7
      Top 5 Accuracy: 93.8
- Name: aanet101_in1k
  In Collection: Controls
  Config: configs/imagenet/aanet101_in1k.py
  Metadata:
    Training Data: ImageNet-1k
    Figures: Published in Table I of arXiv 2311.03071; not measured here
  Results:
  - Task: Image Classification
    Dataset: ImageNet-1k
    Metrics:
      Top 1 Accuracy: 78.7
      Top 5 Accuracy: 94.4
