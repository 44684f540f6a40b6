"""The GPU's path: on a real one if there is one, and always on a stand-in that keeps its rules."""

import multiprocessing

import numpy as np
import pytest
import torch

from CMetaINRLib import InputError, estimate
from CMetaINRLib.fitting.devices import choose_device, computing
from Testing.pipelines import gpu_runs
from Testing.support import torso


@pytest.fixture(scope="module")
def elsewhere():
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        yield pool.apply


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_cuda_agrees_with_the_cpu():
    there, here = (estimate(torso().prior, torso().scan, device=each).field.vectors for each in ("cuda", "cpu"))
    assert np.linalg.norm(there - here, axis=-1)[torso().true_contours.layers[0] > 0].mean() < 0.05


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_more_steps_are_replays_and_never_wait_for_the_device(elsewhere, preset):
    few, many = (elsewhere(gpu_runs.counted_fit, (preset, more)) for more in (0, 2))
    assert many["waits"] == few["waits"] == 0
    assert many["replays"] == few["replays"] + (2 if preset == "paper" else 6)


def test_replays_give_what_plain_steps_do(elsewhere):
    replayed, plain = (elsewhere(gpu_runs.estimated, (graphs,)) for graphs in (True, False))
    np.testing.assert_array_equal(replayed.vectors, plain.vectors)
    assert torso().error(replayed) < 1.5


def test_every_other_input_and_tracking_stay_on_the_device(elsewhere):
    assert max(elsewhere(gpu_runs.other_errors)) < 2.5


def test_an_unusable_gpu_is_explained():
    with pytest.raises(InputError, match="cannot be used"):
        choose_device("cuda:99")


@pytest.mark.parametrize("error", [torch.OutOfMemoryError(), RuntimeError("cuFFT error: CUFFT_ALLOC_FAILED")])
def test_a_full_gpu_is_explained(error):
    with pytest.raises(InputError, match="out of memory"), computing():
        raise error
