import errno
import io
import json
import os
import pickle
import signal
import subprocess
import sys
import zipfile
from functools import cache

import numpy as np
import pytest

import judder
from judder.diagnosis.serialization import ModelFileError
from tests.machines import make_classifier, simulate_recordings
from tests.pump import get_trained_model, simulate_test_recording


@cache
def get_model_bytes():
    file = io.BytesIO()
    get_trained_model().save(file)
    return file.getvalue()


def unpack_model():
    arrays = dict(np.load(io.BytesIO(get_model_bytes())))
    return json.loads(arrays.pop("header").tobytes()), arrays


def pack_model(header, arrays, save=np.savez):
    file = io.BytesIO()
    save(file, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)
    return file.getvalue()


def load_bytes(data):
    return judder.load(io.BytesIO(data))


def test_loaded_model_equals_saved_model(tmp_path):
    path = tmp_path / "pompe à eau.judder"
    get_trained_model().save(path)
    assert list(tmp_path.iterdir()) == [path]
    with path.open("rb") as file:
        loaded = judder.load(path), judder.load(str(path)), judder.load(file)
    for each in loaded:
        assert each.describe() == get_trained_model().describe()
        assert each.diagnose(simulate_test_recording("outer")) == get_trained_model().diagnose(
            simulate_test_recording("outer")
        )
    loaded[0].save(path)
    assert path.read_bytes() == get_model_bytes()


def test_loaded_model_retrains_with_stored_settings():
    estimator = judder.SCNEnsembleClassifier.paper(max_nodes=5, random_state=1)
    first, file = judder.Diagnoser(estimator, window=256, hop=100), io.BytesIO()
    first.fit(simulate_recordings(1, duration=0.5)).save(file)
    assert load_bytes(file.getvalue()).fit(simulate_recordings(1, duration=0.5)).id == first.id


def test_serving_imports_no_training_library(tmp_path):
    get_trained_model().save(tmp_path / "a")
    script = (
        "import sys, judder, numpy\n"
        "judder.load('a').diagnose(judder.Recording(numpy.arange(9000) % 7, 24000, unit='g'))\n"
        "print(*{'sklearn', 'torch', 'pandas', 'scipy', 'joblib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path).strip() == b""


def test_third_party_classifier_is_rejected_before_writing(tmp_path):
    with pytest.raises(ValueError, match="made with Pipeline cannot be saved"):
        judder.Diagnoser(make_classifier()).fit(simulate_recordings(1)).save(tmp_path / "a")
    assert not any(tmp_path.iterdir())


def test_flipped_bit_is_detected_or_has_no_effect(rng):
    size, expected = (
        len(get_model_bytes()),
        get_trained_model().diagnose(simulate_test_recording("outer", 0.2)),
    )
    detected_count = 0
    offsets = *rng.integers(size, size=100), *range(130), *rng.integers(size - 2000, size, 200)
    for offset in offsets:
        damaged = bytearray(get_model_bytes())
        damaged[offset] ^= 1 << rng.integers(8)
        try:
            assert load_bytes(damaged).diagnose(simulate_test_recording("outer", 0.2)) == expected
        except ModelFileError:
            detected_count += 1
    assert detected_count > 250


def test_truncated_file_is_rejected():
    for size in 0, 1, 2, 100, len(get_model_bytes()) // 2, len(get_model_bytes()) - 1:
        with pytest.raises(ModelFileError, match=r"cut short|not a judder model"):
            load_bytes(get_model_bytes()[:size])


def test_each_array_is_checked():
    header, arrays = unpack_model()
    for key, array in arrays.items():
        wrong_values = array[::-1] if array.dtype.kind == "U" else array.astype(np.complex64)
        invalid = [array[1:], array[..., 1:], array[None], wrong_values]
        if f'"reach": {{"array": "{key}"}}' in json.dumps(header):
            del invalid[:2]  # with an axis or a prototype fewer, it is still a valid expert
        if array.dtype.kind == "f":
            invalid.append(np.full_like(array, np.nan))
        for replacement in invalid if array.size else ():
            with pytest.raises(ModelFileError, match="damaged"):
                load_bytes(pack_model(header, arrays | {key: replacement}))


def test_invalid_header_value_is_rejected_or_has_no_effect():
    header, arrays = unpack_model()
    fields = header["model"]["fields"]
    for node in header, fields, fields["layout"]["fields"], fields["rules"]["fields"]:
        for key, original in node.copy().items():
            for node[key] in None, "x", -1, 10**12, float("nan"), [[], 1]:
                try:
                    loaded = load_bytes(pack_model(header, arrays))
                except ModelFileError:
                    continue
                json.dumps([loaded.describe(), loaded.model.input_spec.describe()], allow_nan=False)
                if key != "sample_rate":
                    json.dumps(
                        loaded.diagnose(simulate_test_recording("outer", 0.2)).to_dict(),
                        allow_nan=False,
                    )
            node[key] = original


def test_huge_declared_sizes_are_rejected():
    file, huge = io.BytesIO(get_model_bytes()), io.BytesIO()
    declared = {"descr": "<f8", "fortran_order": False, "shape": (10**7, 10**7)}
    np.lib.format.write_array_header_1_0(huge, declared)
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr("huge.npy", huge.getvalue())
    header, arrays = unpack_model()
    compressed = pack_model(header, arrays | {"zeros": np.zeros(10**6)}, np.savez_compressed)
    for data in file.getvalue(), compressed:
        with pytest.raises(ModelFileError, match="damaged"):
            load_bytes(data)


def test_newer_format_asks_for_upgrade():
    header, arrays = unpack_model()
    with pytest.raises(ModelFileError, match=r"format 99, from a newer judder.*Upgrade"):
        load_bytes(pack_model(header | {"version": 99, "model": {"type": "Future"}}, arrays))


def test_no_code_is_run(tmp_path):
    class CodePayload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "executed"),)

    header, arrays = unpack_model()
    call = {"type": "os.mkdir", "fields": {"path": str(tmp_path / "executed")}}
    for data in (
        pickle.dumps(CodePayload()),
        pack_model(header, arrays | {"array0": np.array([CodePayload()])}),
        pack_model(header | {"model": call}, arrays),
    ):
        with pytest.raises(ModelFileError):
            load_bytes(data)
    assert not any(tmp_path.iterdir())


def test_invalid_file_argument_raises_value_error(tmp_path):
    for invalid in get_model_bytes(), io.StringIO("PK"), tmp_path / "missing":
        with pytest.raises(ValueError, match=r"binary file object|missing does not exist"):
            judder.load(invalid)


def test_full_disk_preserves_previous_file(tmp_path):
    resource = pytest.importorskip("resource")
    path, limits = tmp_path / "a", resource.getrlimit(resource.RLIMIT_FSIZE)
    path.write_bytes(get_model_bytes())
    trained = get_trained_model()
    resource.setrlimit(resource.RLIMIT_FSIZE, (4096, limits[1]))
    try:
        with pytest.raises(OSError, match=str(errno.EFBIG)) as raised:
            trained.save(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert raised.value.filename == str(path)
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], get_model_bytes())


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_kill_during_save_preserves_previous_file(tmp_path):
    get_trained_model().save(tmp_path / "a")
    script = (  # the kernel ends the process as the file passes 4,096 bytes
        "import judder, resource, signal\n"
        "model = judder.load('a')\n"
        "signal.signal(signal.SIGXFSZ, signal.SIG_DFL)\n"
        "resource.setrlimit(resource.RLIMIT_CORE, (0, 0))\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))\n"
        "model.save('a')"
    )
    assert subprocess.call([sys.executable, "-c", script], cwd=tmp_path) == -signal.SIGXFSZ
    assert (tmp_path / "a").read_bytes() == get_model_bytes()


@pytest.mark.skipif(os.name != "posix", reason="needs links and modes")
def test_save_preserves_symlink_and_permissions(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.touch(0o600)
    link.symlink_to(target)
    get_trained_model().save(link)
    assert (link.is_symlink(), target.stat().st_mode & 0o777) == (True, 0o600)
    assert target.read_bytes() == get_model_bytes()
