import pytest
from helpers import fresh_process

from mmortho.speed.allocator import keep_freed_memory

FREEING = """
import torch, mmortho
from mmortho.speed.allocator import resident_bytes

model = mmortho.optimize(torch.nn.Conv2d(1, 1, 1))
for _ in range(2):
    model(torch.zeros(1, 1, 2, 2))
start = resident_bytes()
for share in (0.3, 1.0):
    torch.ones(int(start * share), dtype=torch.uint8)
    model(torch.zeros(1, 1, 2, 2))
    print(resident_bytes() / start)
"""


@pytest.mark.skipif(not keep_freed_memory(), reason="needs glibc")
def test_freed_memory_is_kept_until_it_far_exceeds_a_steps_needs():
    after_a_little, after_much = map(float, fresh_process("-c", FREEING).split()[-2:])
    assert after_a_little > 1.2 and after_much < 1.1
