"""What the benchmark compares."""

from dataclasses import dataclass

# By name: our backbone's settings.
MODELS = {
    "orthonet_mod50": {"type": "mmortho.OrthoNet", "variant": "mod"},
    "fcanet50": {"type": "mmortho.FcaNet"},
    "waresnet50": {"type": "mmortho.WAResNet"},
}


@dataclass(frozen=True)
class Contender:
    """``code`` is "stock", "ours", or "plain": ours on a ResNet with no attention."""

    code: str
    half: bool = False
    as_in_training: bool = False  # A bare layer gets channels-last maps and the kept memory.
    as_loaded: bool = False  # As another project builds it, with no call to optimize
    channels_last: bool = False  # What a user can do for a stock model in one line
    custom: bool = False  # The detector of the recipe for one's own data, not the paper's
    runtime: str = ""  # "ONNX Runtime" or "OpenVINO", on our exported file
    int8: bool = False

    def __str__(self) -> str:
        name = "ours, no attention" if self.code == "plain" else self.code
        traits = {
            "half": self.half,
            "as in training": self.as_in_training,
            "as loaded": self.as_loaded,
            "channels-last": self.channels_last,
            "custom": self.custom,
            self.runtime: bool(self.runtime),
            "int8": self.int8,
        }
        return ", ".join([name, *filter(traits.get, traits)])


@dataclass(frozen=True)
class Case:
    title: str
    work: str  # module.function; it takes a Job and returns the step to time.
    rounds: int
    contenders: tuple[Contender, ...]  # The first is the baseline.
    device: str | None = None  # If it runs on one alone


@dataclass(frozen=True)
class Job:
    contender: Contender
    model: str
    device: str
    precision: str
    shrink: int = 1
    compile: bool = False

    @property
    def stock(self) -> bool:
        return self.contender.code == "stock"


_STOCK, _OURS = Contender("stock"), Contender("ours")
_OWN = (Contender("plain"), _OURS, Contender("plain", True), Contender("ours", True))
_INFERENCE = (_STOCK, *_OWN)
# Training gets two cases, because all six contenders would not fit in memory at once.
_TRAINING = (_STOCK, _OURS, Contender("stock", True), Contender("ours", True))
_LAYOUTS = (_STOCK, _OURS, Contender("ours", as_in_training=True))
_LOADED = (_STOCK, Contender("ours", as_loaded=True))
_TUNED = (Contender("stock", channels_last=True), Contender("stock", True, channels_last=True))


def _exported(runtime: str) -> tuple[Contender, ...]:
    both = (False, True)
    files = (Contender("ours", custom=c, runtime=runtime, int8=i) for c in both for i in both)
    return (_STOCK, *files)


CASES = {
    "train": Case("Faster R-CNN train step, 2 images", "models.detector_step", 7, _TRAINING),
    "train-cost": Case("Attention in that train step", "models.detector_step", 14, _OWN),
    "predict": Case("Faster R-CNN prediction", "models.detector_prediction", 21, _INFERENCE),
    "rivals": Case(
        "Faster R-CNN prediction, tuned",
        "models.detector_prediction",
        14,
        (_STOCK, *_TUNED, _OURS, Contender("ours", True), Contender("ours", custom=True)),
    ),
    "onnx": Case(
        "Exported detectors, on the CPU",
        "exports.prediction",
        14,
        _exported("ONNX Runtime"),
        "cpu",
    ),
    "openvino": Case(
        "The same files in OpenVINO, on the CPU",
        "exports.prediction",
        14,
        _exported("OpenVINO"),
        "cpu",
    ),
    "backbone": Case("Backbone inference", "models.backbone_inference", 49, _INFERENCE),
    "loaded": Case("Backbone inference, as loaded", "models.backbone_inference", 21, _LOADED),
    "loaded-train": Case("Backbone train step, as loaded", "models.backbone_step", 7, _LOADED),
    "classifier": Case("Classifier train step, 32 at 256", "models.classifier_step", 7, _TRAINING),
    "classifier-cost": Case("Attention in a classifier", "models.classifier_step", 14, _OWN),
    "gate": Case("Four stages' gates, forward and backward", "parts.gates", 21, _LAYOUTS),
    "wavelet": Case("WA block, forward and backward", "parts.wavelet", 21, _LAYOUTS),
    "roi-align": Case(
        "RoIAlign of 512 boxes, forward and backward", "parts.roi_align", 7, _LAYOUTS
    ),
    "evaluation": Case(
        "COCO evaluation, 5,000 images", "evaluation.evaluation", 1, (_STOCK, _OURS)
    ),
    "build": Case("Building the backbone", "parts.build", 3, (_STOCK, _OURS)),
}

# Padded sizes of COCO images at 1333x800. Each round takes the next, as training would.
_SIZES = ((800, 1216), (800, 1088), (1216, 800), (768, 1344), (800, 1120), (1088, 800), (800, 1280))


def image_size(round_number: int, shrink: int) -> tuple[int, int]:
    height, width = _SIZES[round_number % len(_SIZES)]
    return max(height // shrink // 32, 2) * 32, max(width // shrink // 32, 2) * 32
