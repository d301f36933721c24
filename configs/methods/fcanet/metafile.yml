Collections:
- Name: FcaNet
  README: configs/methods/fcanet/README.md
  Paper:
    Title: 'FcaNet: Frequency Channel Attention Networks'
    URL: https://arxiv.org/abs/2012.11879
Models:
- Name: fcanet50_birds
  In Collection: FcaNet
  Config: configs/birds/fcanet50_birds.py
  Metadata:
    Training Data: Birds 450
    Figures: Published in Table II of arXiv 2311.03071; not measured here
  Results:
  - Task: Image Classification
    Dataset: Birds 450
    Metrics:
      Top 1 Accuracy: 97.6
      Top 5 Accuracy: 99.47
- Name: faster_rcnn_fcanet101_fpn_1x_coco
  In Collection: FcaNet
  Config: configs/faster_rcnn_fcanet101_fpn_1x_coco.py
  Metadata:
    Training Data: COCO
    Figures: Published in Table III of arXiv 2311.03071; not measured here
  Results:
  - Task: Object Detection
    Dataset: COCO
    Metrics:
      box AP: 41.2
- Name: faster_rcnn_fcanet50_fpn_1x_coco
  In Collection: FcaNet
  Config: configs/faster_rcnn_fcanet50_fpn_1x_coco.py
  Metadata:
    Training Data: COCO
    Figures: Published in Table III of arXiv 2311.03071; not measured here
  Results:
  - Task: Object Detection
    Dataset: COCO
    Metrics:
      box AP: 39.0
- Name: fcanet101_in1k
  In Collection: FcaNet
  Config: configs/imagenet/fcanet101_in1k.py
  Metadata:
    Training Data: ImageNet-1k
    Figures: Published in Table I of arXiv 2311.03071; not measured here
  Results:
  - Task: Image Classification
    Dataset: ImageNet-1k
    Metrics:
      Top 1 Accuracy: 79.63
      Top 5 Accuracy: 94.63
- Name: fcanet34_in1k
  In Collection: FcaNet
  Config: configs/imagenet/fcanet34_in1k.py
  Metadata:
    Training Data: ImageNet-1k
    Figures: Published in Table I of arXiv 2311.03071; not measured here
  Results:
  - Task: Image Classification
    Dataset: ImageNet-1k
    Metrics:
      Top 1 Accuracy: 75.02
      Top 5 Accuracy: 92.07
- Name: fcanet50_in1k
  In Collection: FcaNet
  Config: configs/imagenet/fcanet50_in1k.py
  Metadata:
    Training Data: ImageNet-1k
    Figures: Published in Table I of arXiv 2311.03071; not measured here
  Results:
  - Task: Image Classification
    Dataset: ImageNet-1k
    Metrics:
      Top 1 Accuracy: 78.57
      Top 5 Accuracy: 94.1
- Name: fcanet_lf50_in1k
  In Collection: FcaNet
  Config: configs/imagenet/fcanet_lf50_in1k.py
  Metadata:
    Training Data: ImageNet-1k
    Figures: Published in Table I of arXiv 2311.03071; not measured here
  Results:
  - Task: Image Classification
    Dataset: ImageNet-1k
    Metrics:
      Top 1 Accuracy: 78.43
      Top 5 Accuracy: 94.15
- Name: mask_rcnn_fcanet50_fpn_1x_coco
  In Collection: FcaNet
  Config: configs/mask_rcnn_fcanet50_fpn_1x_coco.py
  Metadata:
    Training Data: COCO
    Figures: Published in Tables III and IV of arXiv 2311.03071; not measured here
  Results:
  - Task: Object Detection
    Dataset: COCO
    Metrics:
      box AP: 37.3
  - Task: Instance Segmentation
    Dataset: COCO
    Metrics:
      mask AP: 34.0
- Name: fcanet50_places365
  In Collection: FcaNet
  Config: configs/places365/fcanet50_places365.py
  Metadata:
    Training Data: Places365
    Figures: Published in Table II of arXiv 2311.03071; not measured here
  Results:
  - Task: Image Classification
    Dataset: Places365
    Metrics:
      Top 1 Accuracy: 56.15
      Top 5 Accuracy: 86.19
- Name: fcanet_search50_in1k
  In Collection: FcaNet
  Config: configs/imagenet/fcanet_search50_in1k.py
  Metadata:
    Training Data: ImageNet-1k
