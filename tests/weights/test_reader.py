import functools
import http.server
import os
import threading

import huggingface_hub
import numpy as np
import pytest
import torch
from helpers import saved
from mmengine.logging import HistoryBuffer

from mmortho import UserError
from mmortho.weights import FORMAT_VERSION, read_checkpoint

WEIGHTS = {"conv1.weight": torch.arange(600.0)}


class Call:
    def __init__(self, function, *arguments):
        self.reduced = function, arguments

    def __reduce__(self):
        return self.reduced


@pytest.mark.parametrize("zipped", [True, False])
@pytest.mark.parametrize("kind", ["mkdir", "getattr"])
def test_nothing_in_a_checkpoint_runs(kind, zipped, tmp_path):
    payload = {
        "mkdir": Call(os.mkdir, str(tmp_path / "ran")),
        "getattr": Call(getattr, HistoryBuffer, "__init__"),
    }[kind]
    contents = {"state_dict": WEIGHTS, "meta": payload}
    path = saved(tmp_path / "a.pth", contents, _use_new_zipfile_serialization=zipped)
    with pytest.raises(UserError, match=f"refused.*{kind}.*could run code") as error:
        read_checkpoint(path)
    assert "\n" not in str(error.value) and not (tmp_path / "ran").exists()


def test_torchscript_is_refused(tmp_path):
    torch.jit.trace(torch.nn.Linear(1, 1), torch.ones(1)).save(tmp_path / "a.pt")
    with pytest.raises(UserError, match="not a checkpoint"):
        read_checkpoint(tmp_path / "a.pt")


def test_mmengines_history_and_numpy_values_load(tmp_path):
    meta = {"seed": np.int64(3), "config": "print('runs on resume')", "CLASSES": ("a", "b")}
    contents = {"state_dict": WEIGHTS, "meta": meta, "log": HistoryBuffer([2.0], [1])}
    checkpoint = read_checkpoint(saved(tmp_path / "a.pth", contents))
    assert checkpoint.meta == {"seed": 3, "CLASSES": ("a", "b")}
    assert checkpoint.classes == ("a", "b") and checkpoint.contents["log"].mean() == 2


@pytest.mark.parametrize("kept", [0, 5, 1500])
def test_truncated_files(kept, tmp_path):
    os.truncate(saved(tmp_path / "a.pth", WEIGHTS), kept)
    with pytest.raises(UserError, match="truncated"):
        read_checkpoint(tmp_path / "a.pth")


@pytest.mark.parametrize(
    "contents,named",
    [
        ([1], "no weights"),
        ({"state_dict": WEIGHTS, "meta": {"mmortho_format": FORMAT_VERSION + 1}}, "newer"),
    ],
)
def test_other_contents(contents, named, tmp_path):
    with pytest.raises(UserError, match=named):
        read_checkpoint(saved(tmp_path / "a.pth", contents))


def test_urls_with_one_file_name_do_not_share_a_cache_entry(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "cache"))
    for number in (1, 2):
        (tmp_path / str(number)).mkdir()
        saved(tmp_path / f"{number}/best.pth", {"w": torch.tensor(number)})
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        assert [read_checkpoint(f"{address}/{n}/best.pth").tensors["w"] for n in (1, 2)] == [1, 2]
        with pytest.raises(UserError, match=r"Could not fetch.*404"):
            read_checkpoint(f"{address}/absent.pth")
        server.shutdown()


@pytest.mark.parametrize(
    "address,asked",
    [
        ("hf://o/r", ("o/r", "model.safetensors", None)),
        ("hf://o/r@v1/d/a.pth", ("o/r", "d/a.pth", "v1")),
    ],
)
def test_hub_addresses(address, asked, tmp_path, monkeypatch):
    files = {asked: saved(tmp_path / "a.pth", WEIGHTS)}
    monkeypatch.setattr(
        huggingface_hub, "hf_hub_download", lambda r, f, revision, **_: files[r, f, revision]
    )
    assert read_checkpoint(address).tensors.keys() == WEIGHTS.keys()
