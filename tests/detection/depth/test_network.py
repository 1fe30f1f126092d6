import onnxruntime
import pytest

from mmptrack.detection.depth.network import Network
from mmptrack.errors import MmptrackError


def test_cudas_libraries_are_loaded_before_its_session_starts(monkeypatch):
    steps, session = [], onnxruntime.InferenceSession
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: steps.append("libraries"))

    def on_the_cpu(weights, options, providers):
        steps.append("session")
        return session(weights, options, ["CPUExecutionProvider"])

    monkeypatch.setattr(onnxruntime, "InferenceSession", on_the_cpu)
    with pytest.raises(MmptrackError, match="could not start CUDA"):
        Network(device="cuda")
    assert steps == ["libraries", "session"]
