"""Fits that stop short of a result, for the benchmarks that look inside one."""

from collections.abc import Sequence

import torch

from CMetaINRLib import Contours, Scan, Volume
from CMetaINRLib.appearance.placement import Placement
from CMetaINRLib.fitting.state import FitState, Stage, run_stages
from CMetaINRLib.networks.model import Model
from CMetaINRLib.pipelines.start import start_fit


@torch.no_grad()
def fitted(
    stages: Sequence[Stage], networks: Model, prior: Volume, scan: Scan, contours: Contours | None = None, **options
) -> FitState:
    device = networks.template.weights.device
    return run_stages(stages, start_fit(prior, contours, Placement(), scan, networks, device, **options))
