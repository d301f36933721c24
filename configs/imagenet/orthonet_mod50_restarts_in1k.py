# The schedule in the paper's text: a warm restart every ten epochs, each 10% lower than the last.
_base_ = "orthonet_mod50_in1k.py"

param_scheduler = [
    dict(
        type="CosineRestartLR",
        periods=[10] * 10,
        restart_weights=[0.9**restart for restart in range(10)],
        eta_min=0,
        convert_to_iter_based=True,
    )
]
