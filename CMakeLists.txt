cmake_minimum_required(VERSION 3.20)

project(CMetaINR)

# Slicer demands public addresses. This one, and scm_url in CMetaINR.json, are placeholders until there is one.
set(REPOSITORY_URL "https://example.invalid/SlicerCMetaINR")
set(EXTENSION_HOMEPAGE "${REPOSITORY_URL}")
set(EXTENSION_ICONURL "${REPOSITORY_URL}/raw/main/Resources/Icons/CMetaINR.png")
set(EXTENSION_SCREENSHOTURLS "${REPOSITORY_URL}/raw/main/Resources/Screenshots/views.png")
set(EXTENSION_CONTRIBUTORS "The cMeta-INR contributors")
set(EXTENSION_DESCRIPTION "Finds how anatomy has moved, from a prior MRI and a few radial k-space spokes.")
set(EXTENSION_DEPENDS "NA")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

add_subdirectory(CMetaINR)

# Slicer installs only files below the calling folder, so the library is listed here and lands beside the module.
# `python -m Testing.Slicer.cmake_lists` rewrites the lists.
slicerMacroBuildScriptedModule(
  NAME CMetaINRLib
  SCRIPTS
    CMetaINRLib/__init__.py
    CMetaINRLib/__main__.py
    CMetaINRLib/catalogue.py
    CMetaINRLib/cli/__init__.py
    CMetaINRLib/cli/apply.py
    CMetaINRLib/cli/demo.py
    CMetaINRLib/cli/estimate.py
    CMetaINRLib/cli/evaluate.py
    CMetaINRLib/cli/export.py
    CMetaINRLib/cli/inputs.py
    CMetaINRLib/cli/inspect.py
    CMetaINRLib/cli/jobs.py
    CMetaINRLib/cli/replay.py
    CMetaINRLib/cli/simulate.py
    CMetaINRLib/cli/terminal.py
    CMetaINRLib/cli/track.py
    CMetaINRLib/cli/train.py
    CMetaINRLib/contours.py
    CMetaINRLib/errors.py
    CMetaINRLib/estimation/__init__.py
    CMetaINRLib/estimation/adaptation.py
    CMetaINRLib/estimation/assessment.py
    CMetaINRLib/estimation/checks.py
    CMetaINRLib/estimation/coil_fit.py
    CMetaINRLib/estimation/contrast.py
    CMetaINRLib/estimation/correction.py
    CMetaINRLib/estimation/devices.py
    CMetaINRLib/estimation/estimator.py
    CMetaINRLib/estimation/evidence.py
    CMetaINRLib/estimation/graphs.py
    CMetaINRLib/estimation/levels.py
    CMetaINRLib/estimation/losses.py
    CMetaINRLib/estimation/motion.py
    CMetaINRLib/estimation/motion_model.py
    CMetaINRLib/estimation/optimisers.py
    CMetaINRLib/estimation/outcome.py
    CMetaINRLib/estimation/placement.py
    CMetaINRLib/estimation/prediction.py
    CMetaINRLib/estimation/presets.py
    CMetaINRLib/estimation/problem.py
    CMetaINRLib/estimation/reconstruction.py
    CMetaINRLib/estimation/reference.py
    CMetaINRLib/estimation/set_up.py
    CMetaINRLib/estimation/sketch.py
    CMetaINRLib/estimation/splines.py
    CMetaINRLib/estimation/template.py
    CMetaINRLib/estimation/tracking.py
    CMetaINRLib/estimation/trust.py
    CMetaINRLib/estimation/unfolding.py
    CMetaINRLib/estimation/workspace.py
    CMetaINRLib/grid.py
    CMetaINRLib/identity.py
    CMetaINRLib/io/__init__.py
    CMetaINRLib/io/acquisitions.py
    CMetaINRLib/io/arrays.py
    CMetaINRLib/io/calibration.py
    CMetaINRLib/io/coil_maps.py
    CMetaINRLib/io/contours.py
    CMetaINRLib/io/dicom/__init__.py
    CMetaINRLib/io/dicom/derived_series.py
    CMetaINRLib/io/dicom/exported.py
    CMetaINRLib/io/dicom/files.py
    CMetaINRLib/io/dicom/moved_structures.py
    CMetaINRLib/io/dicom/polygons.py
    CMetaINRLib/io/dicom/registration.py
    CMetaINRLib/io/dicom/series.py
    CMetaINRLib/io/dicom/source.py
    CMetaINRLib/io/dicom/structure_set.py
    CMetaINRLib/io/images.py
    CMetaINRLib/io/kspace.py
    CMetaINRLib/io/landmarks.py
    CMetaINRLib/io/mrd.py
    CMetaINRLib/io/mrd_header.py
    CMetaINRLib/io/nifti.py
    CMetaINRLib/io/reading.py
    CMetaINRLib/io/readouts.py
    CMetaINRLib/io/research.py
    CMetaINRLib/io/results.py
    CMetaINRLib/io/scan_options.py
    CMetaINRLib/io/schemes.py
    CMetaINRLib/io/spaces.py
    CMetaINRLib/io/staging.py
    CMetaINRLib/io/stream.py
    CMetaINRLib/io/tables.py
    CMetaINRLib/io/transforms.py
    CMetaINRLib/io/units.py
    CMetaINRLib/measures/__init__.py
    CMetaINRLib/measures/agreement.py
    CMetaINRLib/measures/inverse.py
    CMetaINRLib/measures/jacobian.py
    CMetaINRLib/measures/structures.py
    CMetaINRLib/memory.py
    CMetaINRLib/networks/__init__.py
    CMetaINRLib/networks/ksregnet.py
    CMetaINRLib/networks/model.py
    CMetaINRLib/networks/modulator.py
    CMetaINRLib/networks/siren.py
    CMetaINRLib/physics/__init__.py
    CMetaINRLib/physics/coils.py
    CMetaINRLib/physics/delays.py
    CMetaINRLib/physics/density.py
    CMetaINRLib/physics/encoding.py
    CMetaINRLib/physics/labels.py
    CMetaINRLib/physics/nufft.py
    CMetaINRLib/physics/planes.py
    CMetaINRLib/physics/resampling.py
    CMetaINRLib/physics/simulation.py
    CMetaINRLib/physics/trajectories.py
    CMetaINRLib/physics/warping.py
    CMetaINRLib/progress.py
    CMetaINRLib/reporting/__init__.py
    CMetaINRLib/reporting/page.py
    CMetaINRLib/reporting/pictures.py
    CMetaINRLib/reporting/plots.py
    CMetaINRLib/result.py
    CMetaINRLib/scan.py
    CMetaINRLib/series.py
    CMetaINRLib/training/__init__.py
    CMetaINRLib/training/batches.py
    CMetaINRLib/training/checkpoints.py
    CMetaINRLib/training/cohort.py
    CMetaINRLib/training/distributed.py
    CMetaINRLib/training/heart.py
    CMetaINRLib/training/loop.py
    CMetaINRLib/training/meta_stage.py
    CMetaINRLib/training/motion.py
    CMetaINRLib/training/noise.py
    CMetaINRLib/training/phantom.py
    CMetaINRLib/training/regnet_stage.py
    CMetaINRLib/training/settings.py
    CMetaINRLib/training/subjects.py
    CMetaINRLib/training/torso.py
    CMetaINRLib/volume.py
    CMetaINRLib/workflows/__init__.py
    CMetaINRLib/workflows/apply.py
    CMetaINRLib/workflows/demo.py
    CMetaINRLib/workflows/estimate.py
    CMetaINRLib/workflows/evaluate.py
    CMetaINRLib/workflows/export.py
    CMetaINRLib/workflows/inputs.py
    CMetaINRLib/workflows/inspect.py
    CMetaINRLib/workflows/jobs.py
    CMetaINRLib/workflows/live.py
    CMetaINRLib/workflows/prior_side.py
    CMetaINRLib/workflows/replay.py
    CMetaINRLib/workflows/series_folder.py
    CMetaINRLib/workflows/simulate.py
    CMetaINRLib/workflows/track.py
    CMetaINRLib/workflows/train.py
    CMetaINRLib/workflows/worker.py
  RESOURCES
    CMetaINRLib/networks/general.md
    CMetaINRLib/networks/general.safetensors
    CMetaINRLib/py.typed
    CMetaINRLib/reporting/base.html
    CMetaINRLib/reporting/result.html
    CMetaINRLib/reporting/series.html
    LICENSE.txt
    Resources/Icons/CMetaINR.png
    Resources/Models/cardiac.md
    Resources/Models/cardiac.safetensors
    pyproject.toml
  )

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
