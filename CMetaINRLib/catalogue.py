"""The models and presets that can be chosen by name. Importing this loads nothing heavy."""

from pathlib import Path

from .errors import InputError

PRESETS = {
    "default": "The best accuracy per second",
    "thorough": "More steps, for a little more accuracy",
    "paper": "The published recipe as written",
}
_PACKAGE = Path(__file__).resolve().parent
# Research models have other terms, so they come with a checkout or the Slicer extension but not with the wheel.
_MODEL_FOLDERS = (_PACKAGE / "networks", _PACKAGE.parent / "Resources" / "Models")


def named_models() -> dict[str, Path]:
    """Model files by name, `general` first."""
    return {path.stem: path for folder in _MODEL_FOLDERS for path in sorted(folder.glob("*.safetensors"))}


def model_path(name: str | Path) -> Path:
    """Return the file of a named model, or the given file."""
    models = named_models()
    path = models.get(str(name), Path(name))
    if not path.is_file():
        raise InputError(f"There is no model {name}. Choose {' or '.join(models)}, or give a .safetensors file.")
    return path
