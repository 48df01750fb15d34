import hashlib
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from io import BytesIO

import numpy as np
import pooch
import pytest
from numpy.testing import assert_array_equal
from scipy.io import savemat

from judder import datasets
from judder.datasets.download import load_checksums

ONE_FILE = {"fault": "inner", "rpm": 600}


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(pooch, "os_cache", lambda name: tmp_path)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return tmp_path


@pytest.fixture
def server():
    """A mirror on loopback. `files` maps a path to its bytes, and `missing` bytes never come."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = server.files.get(self.path)
            self.send_response(404 if body is None else 200)
            self.send_header("Content-Length", len(body or b"") + server.missing)
            self.end_headers()
            self.wfile.write(body or b"")

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.missing, server.url = {}, 0, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_download_is_checked_and_then_comes_from_the_cache(data, cache, server, capfd):
    server.files["/ib600_2.csv"] = (data / "jnu/ib600_2.csv").read_bytes()
    first = datasets.jnu(where=ONE_FILE, mirror=server.url)
    server.files.clear()
    assert datasets.jnu(where=ONE_FILE, mirror=server.url).entries == first.entries
    assert (first[0].path, first[0].label) == (str(cache / "jnu/ib600_2.csv"), "inner")
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("body", "missing", "cause"),
    [
        (None, 0, "404"),
        (b"\n<!DOCTYPE html><title>Sign in</title>", 0, "a web page"),
        (b"", 0, "sent nothing"),
        (b"0.5\n", 0, "SHA-256"),
        (b"0.5\n", 99, "Incomplete|SHA-256"),
    ],
)
def test_failed_download_reports_the_cause_and_leaves_no_file(cache, server, body, missing, cause):
    server.files["/ib600_2.csv"], server.missing = body, missing
    with pytest.raises(ValueError, match=rf"ib600_2\.csv could not be downloaded: .*({cause})"):
        datasets.jnu(where=ONE_FILE, mirror=server.url)
    assert not list(cache.iterdir())


def test_archive_is_extracted_completely_and_inside_the_cache(cache, server, rng):
    matrix, mat, archive = rng.integers(-9, 9, (3600, 936), np.int8), BytesIO(), BytesIO()
    savemat(mat, {"AccTimeDomain": matrix})
    with zipfile.ZipFile(archive, "w") as members:
        members.writestr("../../DataForClassification_TimeDomain .mat", mat.getvalue())

    server.files["/1"] = archive.getvalue()[:100_000]
    with pytest.raises(ValueError, match="not a complete archive"):
        datasets.uoc(mirror=server.url)
    assert not list(cache.iterdir())
    server.files["/1"] = archive.getvalue()
    recording = datasets.uoc(mirror=server.url)[7]
    assert recording.path.startswith(str(cache / "uoc"))
    assert_array_equal(recording.samples[0], matrix[:, 7])


def test_pinned_checksums_are_those_of_the_real_files(data):
    files = [*data.glob("cwru/*.mat"), *data.glob("jnu/*.csv")]
    actual = {
        f"{f.parent.name}/{f.name}": hashlib.sha256(f.read_bytes()).hexdigest() for f in files
    }
    assert len(actual) > 40
    assert actual.items() <= load_checksums().items()


def test_every_cwru_file_is_listed_once_and_has_a_checksum(tmp_path):
    names = [name.removeprefix("cwru/") for name in load_checksums() if name.startswith("cwru/")]
    for name in names:
        (tmp_path / name).touch()
    actual = datasets.cwru(tmp_path)
    assert (len(actual), len(names), actual.skipped) == (161, 161, [])
