"""One application and one warm worker serve every test; each starts from an empty scene."""

import pytest
import slicer

from CMetaINRLib.phantoms.phantom import Phantom
from Testing.Slicer import cases
from Testing.Slicer.stand_ins.application import Application
from Testing.Slicer.user import User


@pytest.fixture(scope="session")
def application(tmp_path_factory):
    application = Application(tmp_path_factory.mktemp("Slicer é"))
    yield application
    application.quit()


@pytest.fixture(scope="session")
def phantom():
    return Phantom(cases.SMALL)


@pytest.fixture(scope="session")
def case(phantom, tmp_path_factory):
    folder = tmp_path_factory.mktemp("données du cas")
    cases.write_case(phantom, folder)
    return folder


@pytest.fixture
def user(application):
    application.answer, application.questions[:] = True, []
    user = User(application)
    yield user
    slicer.mrmlScene.Clear(0)
    user.finish()


@pytest.fixture
def ready(user, case):
    """The small case is chosen."""
    user.pick("prior", user.load_volume(case / "prior.nrrd"))
    user.pick("labels", user.load_segmentation(case / "labels.nrrd"))
    user.type("kspace", case / "kspace.mrd")
    user.settle()
    return user
