"""cMeta-INR finds how anatomy has moved, from a prior MRI and a few radial k-space spokes.

Each name loads its module at first use, so importing the package does not load torch.
"""

import importlib
from typing import TYPE_CHECKING

__version__ = "0.1.0"

if TYPE_CHECKING:
    from .contours import Contours as Contours, Structure as Structure
    from .errors import Cancelled as Cancelled, InputError as InputError
    from .grid import Grid as Grid
    from .identity import Identity as Identity
    from .io.contours import read_contours as read_contours
    from .io.images import read_field as read_field, read_volume as read_volume
    from .io.kspace import read_scan as read_scan
    from .io.reference import read_reference as read_reference, write_reference as write_reference
    from .io.scan_options import ScanOptions as ScanOptions
    from .physics.simulation import simulate as simulate
    from .pipelines.estimate import estimate as estimate
    from .pipelines.reference import prepare_reference as prepare_reference
    from .pipelines.track import Tracker as Tracker
    from .progress import CancelCallback as CancelCallback, Monitor as Monitor, ProgressCallback as ProgressCallback
    from .reference import Reference as Reference
    from .result import Check as Check, Result as Result, StructureReport as StructureReport
    from .scan import Scan as Scan
    from .series import Calibration as Calibration, Frame as Frame
    from .training.settings import TrainingSettings as TrainingSettings
    from .verdict import Verdict as Verdict
    from .volume import Field as Field, Volume as Volume
    from .workflows.estimate import estimate_files as estimate_files, save_result as save_result
    from .workflows.export import Exported as Exported, export as export
    from .workflows.jobs import EstimateJob as EstimateJob, TrackJob as TrackJob
    from .workflows.track import track_files as track_files
    from .workflows.train import train as train
else:
    _HOMES = {
        "contours": ("Contours", "Structure"),
        "errors": ("Cancelled", "InputError"),
        "grid": ("Grid",),
        "identity": ("Identity",),
        "io.contours": ("read_contours",),
        "io.images": ("read_field", "read_volume"),
        "io.kspace": ("read_scan",),
        "io.reference": ("read_reference", "write_reference"),
        "io.scan_options": ("ScanOptions",),
        "physics.simulation": ("simulate",),
        "pipelines.estimate": ("estimate",),
        "pipelines.reference": ("prepare_reference",),
        "pipelines.track": ("Tracker",),
        "progress": ("CancelCallback", "Monitor", "ProgressCallback"),
        "reference": ("Reference",),
        "result": ("Check", "Result", "StructureReport"),
        "scan": ("Scan",),
        "series": ("Calibration", "Frame"),
        "training.settings": ("TrainingSettings",),
        "verdict": ("Verdict",),
        "volume": ("Field", "Volume"),
        "workflows.estimate": ("estimate_files", "save_result"),
        "workflows.export": ("Exported", "export"),
        "workflows.jobs": ("EstimateJob", "TrackJob"),
        "workflows.track": ("track_files",),
        "workflows.train": ("train",),
    }
    __all__ = sorted(name for names in _HOMES.values() for name in names)

    def __getattr__(name: str) -> object:
        for module, names in _HOMES.items():
            if name in names:
                return getattr(importlib.import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
