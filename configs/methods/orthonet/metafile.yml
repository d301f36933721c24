Collections:
- Name: OrthoNet
  README: configs/methods/orthonet/README.md
  Paper:
    Title: 'OrthoNets: Orthogonal Channel Attention Networks'
    URL: https://arxiv.org/abs/2311.03071
Models:
- Name: faster_rcnn_orthonet_mod50_fpn_custom
  In Collection: OrthoNet
  Config: configs/faster_rcnn_orthonet_mod50_fpn_custom.py
  Metadata:
    Training Data: Your own
- Name: mask_rcnn_orthonet_mod50_fpn_custom
  In Collection: OrthoNet
  Config: configs/mask_rcnn_orthonet_mod50_fpn_custom.py
  Metadata:
    Training Data: Your own
- Name: orthonet_mod50_custom
  In Collection: OrthoNet
  Config: configs/imagenet/orthonet_mod50_custom.py
  Metadata:
    Training Data: Your own
- Name: orthonet_mod50_birds
  In Collection: OrthoNet
  Config: configs/birds/orthonet_mod50_birds.py
  Metadata:
    Training Data: Birds 450
    Figures: Published in Table II of arXiv 2311.03071; not measured here
  Results:
  - Task: Image Classification
    Dataset: Birds 450
    Metrics:
      Top 1 Accuracy: 97.78
      Top 5 Accuracy: 99.64
- Name: faster_rcnn_orthonet50_fpn_1x_coco
  In Collection: OrthoNet
  Config: configs/faster_rcnn_orthonet50_fpn_1x_coco.py
  Metadata:
    Training Data: COCO
- Name: faster_rcnn_orthonet_mod101_fpn_1x_coco
  In Collection: OrthoNet
  Config: configs/faster_rcnn_orthonet_mod101_fpn_1x_coco.py
  Metadata:
    Training Data: COCO
    Figures: Published in Table III of arXiv 2311.03071; not measured here
  Results:
  - Task: Object Detection
    Dataset: COCO
    Metrics:
      box AP: 40.8
- Name: faster_rcnn_orthonet_mod50_fpn_1x_coco
  In Collection: OrthoNet
  Config: configs/faster_rcnn_orthonet_mod50_fpn_1x_coco.py
  Metadata:
    Training Data: COCO
    Figures: Published in Table III of arXiv 2311.03071; not measured here
  Results:
  - Task: Object Detection
    Dataset: COCO
    Metrics:
      box AP: 39.1
- Name: orthonet101_in1k
  In Collection: OrthoNet
  Config: configs/imagenet/orthonet101_in1k.py
  Metadata:
    Training Data: ImageNet-1k
    Figures: Published in Table I of arXiv 2311.03071; not measured here
  Results:
  - Task: Image Classification
    Dataset: ImageNet-1k
    Metrics:
      Top 1 Accuracy: 79.61
      Top 5 Accuracy: 94.73
- Name: orthonet34_finetuned20_in1k
  In Collection: OrthoNet
  Config: configs/imagenet/orthonet34_finetuned20_in1k.py
  Metadata:
    Training Data: ImageNet-1k
    Figures: Published in Table VI of arXiv 2311.03071; not measured here
  Results:
  - Task: Image Classification
    Dataset: ImageNet-1k
    Metrics:
      Top 1 Accuracy: 75.2
- Name: orthonet34_finetuned40_in1k
  In Collection: OrthoNet
  Config: configs/imagenet/orthonet34_finetuned40_in1k.py
  Metadata:
    Training Data: ImageNet-1k
    Figures: Published in Table VI of arXiv 2311.03071; not measured here
  Results:
  - Task: Image Classification
    Dataset: ImageNet-1k
    Metrics:
      Top 1 Accuracy: 75.24
- Name: orthonet34_in1k
  In Collection: OrthoNet
  Config: configs/imagenet/orthonet34_in1k.py
  Metadata:
    Training Data: ImageNet-1k
    Figures: Published in Table I of arXiv 2311.03071; not measured here
  Results:
  - Task: Image Classification
    Dataset: ImageNet-1k
    Metrics:
      Top 1 Accuracy: 75.22
      Top 5 Accuracy: 92.5
- Name: orthonet50_finetuned40_in1k
  In Collection: OrthoNet
  Config: configs/imagenet/orthonet50_finetuned40_in1k.py
  Metadata:
    Training Data: ImageNet-1k
    Figures: Published in Table VI of arXiv 2311.03071; not measured here
  Results:
  - Task: Image Classification
    Dataset: ImageNet-1k
    Metrics:
      Top 1 Accuracy: 78.5
- Name: orthonet50_in1k
  In Collection: OrthoNet
  Config: configs/imagenet/orthonet50_in1k.py
  Metadata:
    Training Data: ImageNet-1k
    Figures: Published in Table I of arXiv 2311.03071; not measured here
  Results:
  - Task: Image Classification
    Dataset: ImageNet-1k
    Metrics:
      Top 1 Accuracy: 78.47
      Top 5 Accuracy: 94.12
- Name: orthonet_mod101_in1k
  In Collection: OrthoNet
  Config: configs/imagenet/orthonet_mod101_in1k.py
  Metadata:
    Training Data: ImageNet-1k
    Figures: Published in Table I of arXiv 2311.03071; not measured here
  Results:
  - Task: Image Classification
    Dataset: ImageNet-1k
    Metrics:
      Top 1 Accuracy: 79.69
      Top 5 Accuracy: 94.61
- Name: orthonet_mod50_finetuned30_in1k
  In Collection: OrthoNet
  Config: configs/imagenet/orthonet_mod50_finetuned30_in1k.py
  Metadata:
    Training Data: ImageNet-1k
    Figures: Published in Table VI of arXiv 2311.03071; not measured here
  Results:
  - Task: Image Classification
    Dataset: ImageNet-1k
    Metrics:
      Top 1 Accuracy: 78.36
- Name: orthonet_mod50_finetuned40_in1k
  In Collection: OrthoNet
  Config: configs/imagenet/orthonet_mod50_finetuned40_in1k.py
  Metadata:
    Training Data: ImageNet-1k
    Figures: Published in Table VI of arXiv 2311.03071; not measured here
  Results:
  - Task: Image Classification
    Dataset: ImageNet-1k
    Metrics:
      Top 1 Accuracy: 78.3
- Name: orthonet_mod50_in1k
  In Collection: OrthoNet
  Config: configs/imagenet/orthonet_mod50_in1k.py
  Metadata:
    Training Data: ImageNet-1k
    Figures: Published in Table I of arXiv 2311.03071; not measured here
  Results:
  - Task: Image Classification
    Dataset: ImageNet-1k
    Metrics:
      Top 1 Accuracy: 78.52
      Top 5 Accuracy: 94.17
- Name: orthonet_mod50_restarts_in1k
  In Collection: OrthoNet
  Config: configs/imagenet/orthonet_mod50_restarts_in1k.py
  Metadata:
    Training Data: ImageNet-1k
- Name: mask_rcnn_orthonet_mod50_fpn_1x_coco
  In Collection: OrthoNet
  Config: configs/mask_rcnn_orthonet_mod50_fpn_1x_coco.py
  Metadata:
    Training Data: COCO
    Figures: Published in Tables III and IV of arXiv 2311.03071; not measured here
  Results:
  - Task: Object Detection
    Dataset: COCO
    Metrics:
      box AP: 37.8
  - Task: Instance Segmentation
    Dataset: COCO
    Metrics:
      mask AP: 34.4
- Name: orthonet_mod50_places365
  In Collection: OrthoNet
  Config: configs/places365/orthonet_mod50_places365.py
  Metadata:
    Training Data: Places365
    Figures: Published in Table II of arXiv 2311.03071; not measured here
  Results:
  - Task: Image Classification
    Dataset: Places365
    Metrics:
      Top 1 Accuracy: 56.33
      Top 5 Accuracy: 86.18
