"""cMeta-INR: how anatomy has moved, from a prior MRI and a few radial k-space spokes.

Each name loads its module at first use, so importing the package does not load torch.
"""

import importlib
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "errors": ("Cancelled", "InputError"),
    "grid": ("Grid",),
    "volume": ("Field", "Volume"),
    "scan": ("Scan",),
    "contours": ("Contours",),
    "result": ("Result", "Verdict"),
    "io.images": ("read_field", "read_volume"),
    "io.contours": ("read_contours",),
    "io.kspace": ("read_scan",),
    "io.scan_options": ("ScanOptions",),
    "physics.simulation": ("simulate",),
    "pipelines.estimate": ("estimate",),
    "training.settings": ("TrainingSettings",),
    "workflows.jobs": ("EstimateJob", "TrackJob"),
    "workflows.estimate": ("estimate_files", "save_result"),
    "workflows.track": ("track_files",),
    "pipelines.track": ("Tracker",),
    "workflows.export": ("export",),
    "workflows.train": ("train",),
}
__all__ = sorted(name for names in _HOMES.values() for name in names)


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
