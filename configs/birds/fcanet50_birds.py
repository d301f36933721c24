_base_ = "../imagenet/fcanet50_in1k.py"

model = dict(head=dict(num_classes=450))
train_dataloader = dict(dataset=dict(data_root="data/birds"))
val_dataloader = dict(dataset=dict(data_root="data/birds", data_prefix="valid"))
test_dataloader = val_dataloader
