"""Slicer's nodes (RAS, column first) as the library's types (LPS, slice first), and back."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import SimpleITK as sitk
import slicer
import vtk
from vtk.util.numpy_support import numpy_to_vtk, vtk_to_numpy

from CMetaINRLib.contours import Contours, Structure
from CMetaINRLib.errors import InputError
from CMetaINRLib.grid import Grid
from CMetaINRLib.io.contours import TYPE_TAG
from CMetaINRLib.io.images import grid_of, resample, to_image
from CMetaINRLib.volume import Field, Volume

Node = Any
Gridded = TypeVar("Gridded", Volume, Field)
FLIP = np.diag([-1.0, -1.0, 1.0, 1.0])  # between RAS and LPS, either way
SIGNS = FLIP.diagonal()[:3].astype(np.float32)
LABELMAP = slicer.vtkSegmentationConverter.GetSegmentationBinaryLabelmapRepresentationName()


class Layer(NamedTuple):
    """One label map of a segmentation."""

    labels: np.ndarray
    grid: Grid


def _matrix(getter: Any) -> np.ndarray:
    getter(matrix := vtk.vtkMatrix4x4())
    return slicer.util.arrayFromVTKMatrix(matrix)


def _grid(image: Any, index_to_ras: np.ndarray) -> Grid:
    extent = np.reshape(image.GetExtent(), (3, 2))[::-1]
    return Grid((1, 1, 1), np.ones(3), np.zeros(3)).window(extent[:, 0], extent[:, 1] + 1).moved(FLIP @ index_to_ras)


def _index_to_ras(grid: Grid) -> np.ndarray:
    return FLIP @ np.vstack([np.column_stack([*grid.steps[::-1], grid.origin]), [0, 0, 0, 1]])


def _values(image: Any, *shape: int) -> np.ndarray:
    return vtk_to_numpy(image.GetPointData().GetScalars()).reshape(shape)


def _image(values: np.ndarray) -> Any:
    image = vtk.vtkImageData()
    image.SetDimensions(values.shape[2::-1])
    image.GetPointData().SetScalars(numpy_to_vtk(values.reshape(-1, *values.shape[3:]), deep=True))
    return image


def to_world(transform: Node | None, subject: Node) -> np.ndarray:
    """(4, 4) LPS matrix of a transform node and those above it. `subject` is named if one is not linear."""
    link = transform
    while link:
        if not link.IsLinear():
            raise InputError(
                f"'{subject.GetName()}' lies under the non-linear transform '{link.GetName()}'. "
                "Harden or remove it in the Data module."
            )
        link = link.GetParentTransformNode()
    return FLIP @ _matrix(transform.GetMatrixTransformToWorld) @ FLIP if transform else np.eye(4)


def placement(node: Node) -> np.ndarray:
    """(4, 4) LPS matrix from a node's own coordinates to where the views show it."""
    return to_world(node.GetParentTransformNode(), node)


def volume_of(node: Node) -> Volume:
    """In its own coordinates. The array is the node's own memory."""
    image = node.GetImageData()
    if not image or not image.GetNumberOfPoints():
        raise InputError(f"'{node.GetName()}' is empty. Choose a volume that holds an image.")
    grid = _grid(image, _matrix(node.GetIJKToRASMatrix))
    return Volume(_values(image, *grid.shape), grid)


def upright(grid: Grid) -> Grid:
    """A grid with axes at right angles, which the library needs and a shearing transform spoils."""
    square = grid.squared()
    return grid if np.allclose(square.axes, grid.axes, atol=1e-4) else square.covering(grid.corners)


def placed(values: Gridded, matrix: np.ndarray) -> Gridded:
    """With its voxels moved by an affine map. It is resampled only if that shears them."""
    moved = replace(values, grid=values.grid.moved(matrix))
    grid = upright(moved.grid)
    return moved if grid is moved.grid else type(values)(resample(moved, grid), grid)


def set_volume(node: Node, volume: Volume) -> None:
    with slicer.util.NodeModify(node):
        node.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(_index_to_ras(volume.grid)))
        node.SetAndObserveImageData(_image(volume.array))
    node.CreateDefaultDisplayNodes()


def grid_transform(node: Node) -> Any | None:
    """The node's field; None if it was inverted, or had another transform hardened into it."""
    transform = node.GetTransformFromParent()
    if not isinstance(transform, slicer.vtkOrientedGridTransform):
        return None
    transform.Update()
    return transform if transform.GetDisplacementGrid() and not transform.GetInverseFlag() else None


def field_of(transform: Any) -> Field:
    """Of what `grid_transform` gives."""
    image = transform.GetDisplacementGrid()
    index_to_ras = slicer.util.arrayFromVTKMatrix(transform.GetGridDirectionMatrix()) * [*image.GetSpacing(), 1]
    index_to_ras[:3, 3] = image.GetOrigin()
    grid = _grid(image, index_to_ras)
    return Field(_flipped(_values(image, *grid.shape, 3)), grid)


def _flipped(vectors: np.ndarray) -> np.ndarray:
    rows = vectors.reshape(-1, 3 * vectors.shape[2])  # numpy is slow along an axis of three
    return np.multiply(rows, np.tile(SIGNS, vectors.shape[2]), dtype=np.float32).reshape(vectors.shape)


def set_field(node: Node, field: Field) -> None:
    """ITK's direction, from on-board to prior, is the one that Slicer calls "from parent"."""
    image, directions = _image(_flipped(field.vectors)), np.eye(4)
    image.SetSpacing(field.grid.spacing[::-1])
    image.SetOrigin(field.grid.origin * SIGNS)
    directions[:3, :3] = (field.grid.axes[::-1] * SIGNS).T
    transform = slicer.vtkOrientedGridTransform()
    transform.SetGridDirectionMatrix(slicer.util.vtkMatrixFromArray(directions))
    transform.SetDisplacementGridData(image)
    transform.SetInterpolationModeToLinear()
    node.SetAndObserveTransformFromParent(transform)


def segments(segmentation: Any) -> list[Any]:
    return [segmentation.GetNthSegment(index) for index in range(segmentation.GetNumberOfSegments())]


def _type(segment: Any) -> str:
    segment.GetTag(TYPE_TAG, text := vtk.reference(""))
    return text.get()


def layers_of(segmentation: Any) -> tuple[list[Layer], tuple[Structure, ...]]:
    """Of a vtkSegmentation that holds label maps, in its own coordinates."""
    images = [segment.GetRepresentation(LABELMAP) for segment in segments(segmentation)]
    distinct, layers = list({id(image): image for image in images}.values()), []
    for image in distinct:
        if image.IsEmpty() or not image.GetPointData().GetScalars():
            layers.append(Layer(np.zeros((0, 0, 0), np.uint8), Grid((0, 0, 0), np.ones(3), np.zeros(3))))
        else:
            grid = _grid(image, _matrix(image.GetImageToWorldMatrix))
            layers.append(Layer(_values(image, *grid.shape), grid))
    structures = tuple(
        Structure(
            segment.GetName() or "", segment.GetLabelValue(), distinct.index(image), segment.GetColor(), _type(segment)
        )
        for segment, image in zip(segments(segmentation), images, strict=True)
    )
    return layers, structures


def contours_of(node: Node, matrix: np.ndarray, lattice: Grid) -> Contours:
    """Moved by `matrix`, on `lattice`, which is extended until nothing is cut off."""
    segmentation = node.GetSegmentation()
    if not segmentation.GetNumberOfSegments():
        raise InputError(f"'{node.GetName()}' has no segments. Draw one, or choose None.")
    if not segmentation.ContainsRepresentation(LABELMAP):
        segmentation = slicer.vtkSegmentation()
        segmentation.DeepCopy(node.GetSegmentation())
        if not segmentation.CreateRepresentation(LABELMAP):
            raise InputError(f"'{node.GetName()}' cannot be turned into a label map. Convert it in Segmentations.")
    own, structures = layers_of(segmentation)
    layers = [Layer(labels, grid.moved(matrix)) for labels, grid in own]
    grid = lattice.covering(np.vstack([lattice.corners, *(each.grid.corners for each in layers if each.labels.size)]))
    return Contours(np.stack([_labels_on(grid, layer) for layer in layers]), grid, structures)


def _labels_on(grid: Grid, layer: Layer) -> np.ndarray:
    if layer.grid.matches(grid):
        return layer.labels
    blank = np.zeros(grid.shape, layer.labels.dtype)
    if not layer.labels.size:
        return blank
    nearest = sitk.Resample(to_image(*layer), to_image(blank, grid), interpolator=sitk.sitkNearestNeighbor)
    return sitk.GetArrayFromImage(nearest)


def points_of(node: Node) -> list[tuple[str, list[float]]]:
    """The label and LPS position of each placed point, in the node's own coordinates."""
    return [
        (node.GetNthControlPointLabel(index), (SIGNS * node.GetNthControlPointPosition(index)).tolist())
        for index in range(node.GetNumberOfControlPoints())
        if node.GetNthControlPointPositionStatus(index) == node.PositionDefined
    ]


def read_array(path: Path) -> tuple[np.ndarray, Grid]:
    """A file that the worker wrote. The library's readers, which check other people's, need psutil; Slicer has none."""
    image = sitk.ReadImage(str(path))
    return sitk.GetArrayFromImage(image), grid_of(image)


def read_segments(node: Node, path: Path) -> None:
    """Replace a node's segments with those of a file that `write_contours` wrote."""
    storage = slicer.vtkMRMLSegmentationStorageNode()
    storage.SetFileName(str(path))
    if not node.GetDisplayNode():
        node.CreateDefaultDisplayNodes()
        node.GetDisplayNode().SetOpacity2DFill(0.15)  # the anatomy must show, for the contour to be judged
    if not storage.ReadData(node):
        raise OSError(f"Slicer cannot read the contours in {path}.")
