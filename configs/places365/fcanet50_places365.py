_base_ = "../imagenet/fcanet50_in1k.py"

model = dict(head=dict(num_classes=365))
train_dataloader = dict(dataset=dict(data_root="data/places365"))
val_dataloader = dict(dataset=dict(data_root="data/places365"))
test_dataloader = val_dataloader
