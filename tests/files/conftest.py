import pytest

from webhook.files.reader import read_objects


@pytest.fixture
def read(tmp_path):
    """The documents and errors in some text or bytes."""

    def read(content, name="input.yaml"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return list(read_objects(str(path)))

    return read
