"""The demo's data set: shapes of random colours, drawn in COCO 2017's layout."""

import json
import math
import random
from pathlib import Path

from PIL import Image, ImageDraw

from ..files import claim_all

_CORNERS = {"circle": 32, "square": 4, "triangle": 3}


def _draw_image(rng: random.Random, side: int) -> tuple[Image.Image, list[dict]]:
    def colour(low: int, high: int) -> tuple[int, ...]:
        return tuple(rng.randint(low, high) for _ in range(3))

    noise = Image.frombytes("RGB", (8, 8), rng.randbytes(192)).resize((side, side))
    image = Image.blend(Image.new("RGB", (side, side), colour(0, 70)), noise, 0.2)
    objects = []
    for row, column in rng.sample([(0, 0), (0, 1), (1, 0), (1, 1)], rng.randint(2, 4)):
        category = rng.randrange(len(_CORNERS))
        corners, radius = list(_CORNERS.values())[category], rng.uniform(0.15, 0.24) * side
        x, y = (cell * side / 2 + rng.uniform(radius, side / 2 - radius) for cell in (column, row))
        angles = [math.pi * ((2 * i + 1) / corners + 0.5) for i in range(corners)]
        xs = [round(x + radius * math.cos(angle), 1) for angle in angles]
        ys = [round(y + radius * math.sin(angle), 1) for angle in angles]
        outline = [value for point in zip(xs, ys, strict=True) for value in point]
        ImageDraw.Draw(image).polygon(outline, fill=colour(110, 255))
        objects.append(
            {
                "category_id": category + 1,
                "bbox": [min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)],
                "segmentation": [outline],
                "area": corners * radius**2 * math.sin(2 * math.pi / corners) / 2,
                "iscrowd": 0,
            }
        )
    return image, objects


def draw_shapes(root: Path, train: int, val: int, side: int = 128) -> None:
    """Write ``train`` and ``val`` images with their boxes and masks. The drawing is seeded."""
    counts = {"train2017": train, "val2017": val}
    names = [f"annotations/instances_{split}.json" for split in counts]
    names += [f"{split}/{n:04}.png" for split in counts for n in range(1, counts[split] + 1)]
    outputs = dict(zip(names, claim_all([root / n for n in names], "demo data"), strict=True))
    for split, count in counts.items():
        rng = random.Random(split)
        images: list[dict] = []
        annotations: list[dict] = []
        for number in range(1, count + 1):
            image, objects = _draw_image(rng, side)
            name = f"{number:04}.png"
            with outputs[f"{split}/{name}"].scratch() as scratch:
                image.save(scratch, "PNG")
            images.append({"id": number, "file_name": name, "width": side, "height": side})
            for item in objects:
                annotations.append({"id": len(annotations) + 1, "image_id": number, **item})
        categories = [{"id": i, "name": name} for i, name in enumerate(_CORNERS, start=1)]
        document = {
            "info": {},
            "images": images,
            "annotations": annotations,
            "categories": categories,
        }
        outputs[f"annotations/instances_{split}.json"].write(json.dumps(document))
