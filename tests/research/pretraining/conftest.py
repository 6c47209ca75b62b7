import pytest
from tiny import image_folder


@pytest.fixture(scope="session")
def images(tmp_path_factory):
    return image_folder(tmp_path_factory.mktemp("images"))
