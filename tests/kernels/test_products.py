import pytest
import torch
from helpers import assert_all_close, outputs_and_gradients
from torch import nn

from mmortho.kernels import products

pytestmark = pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")


@pytest.fixture(autouse=True, params=[False, True])
def either_library(request, monkeypatch):
    monkeypatch.setattr(products, "_ONEDNN_IS_FASTER", request.param)


@pytest.mark.parametrize("stack", [(), (3,)])
@pytest.mark.parametrize("rows,inner,columns", [(1, 1, 1), (36, 9, 1), (5, 37, 130)])
def test_products_in_any_layout(stack, rows, inner, columns):
    a, b = torch.randn(*stack, rows, inner), torch.randn(*stack, inner, columns)
    for left in (a, a.mT.contiguous().mT):
        for right in (b, b.mT.contiguous().mT):
            assert_all_close([products.product(left, right)], [a.double() @ b.double()], 1e-5)


@pytest.mark.parametrize("shape", [(67, 19), (2, 19), (70, 2, 19)])
def test_a_fast_linear_layer_keeps_outputs_and_gradients(shape):
    plain, x = nn.Linear(19, 7), torch.randn(shape)
    ours, expected = (
        outputs_and_gradients(layer, x, parameters=list(plain.parameters()))
        for layer in (lambda x: products.fast_linear(plain, x), plain)
    )
    assert_all_close(ours, expected, 1e-5)
