_base_ = "../_base_/imagenet_224.py"

model = dict(backbone=dict(type="mmortho.FcaNetSearch"))
custom_hooks = [dict(type="mmortho.FrequencyReportHook")]
