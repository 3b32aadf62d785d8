import pytest

from tests.tts.tiny_xtts import write_tiny_xtts


@pytest.fixture(scope="session")
def base(tmp_path_factory, require_dependency):
    """The directory of a tiny XTTS checkpoint."""
    require_dependency(module="TTS")
    write_tiny_xtts(directory := tmp_path_factory.mktemp("xtts"))
    return directory


@pytest.fixture
def books(library, require_dependency):
    """The directory of a release built from one audiobook."""
    require_dependency("ffmpeg")
    library.add("a/1.wav")
    library.build()
    return library.out
