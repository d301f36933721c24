_base_ = "orthonet_mod50_in1k.py"

model = dict(backbone=dict(learn_filters=True))
custom_hooks = [dict(type="mmortho.FilterLearningHook", schedule="finetuned-30")]
