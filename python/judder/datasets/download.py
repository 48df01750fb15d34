"""Downloads into the user's cache, which only ever holds complete, verified files."""

from functools import cache
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from judder._extras import import_optional


def fetch_file(url: str, name: str, *, archive: bool = False) -> Path:
    """Return the cached file `name` or, for an `archive`, the directory of its MAT files."""
    pooch = import_optional("pooch", extra="datasets", purpose="Downloading a data set")
    root = Path(pooch.os_cache("judder"))
    target = (root / name).with_suffix("") if archive else root / name
    if target.exists():
        return target

    root.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=root) as temporary_directory:
        path = Path(temporary_directory, "download")
        try:
            pooch.HTTPDownloader(timeout=60, chunk_size=1 << 20)(url, str(path), None)
        except OSError as error:  # the base class of the errors of requests
            raise _make_error(url, error) from error
        with path.open("rb") as file:
            head = file.read(512).lstrip(b"\xef\xbb\xbf \t\r\n")
        if head[:1] in (b"<", b""):
            content = "a web page" if head else "nothing"
            raise _make_error(url, f"the server sent {content}, not the file")
        expected_digest = load_checksums().get(name)
        if expected_digest and (digest := pooch.file_hash(str(path))) != expected_digest:
            raise _make_error(url, f"its SHA-256 is {digest}, not {expected_digest}")
        path = _extract_mat_files(path, url) if archive else path
        target.parent.mkdir(parents=True, exist_ok=True)
        if not target.exists():  # another process may have finished first
            path.replace(target)
    return target


def _extract_mat_files(archive: Path, url: str) -> Path:
    """Extract the MAT files into a new, flat directory beside `archive`, and return it."""
    libarchive = import_optional("libarchive", extra="datasets", purpose="Unpacking a data set")
    directory = archive.with_name("unpacked")
    directory.mkdir()
    try:
        with libarchive.file_reader(str(archive)) as members:
            for member in members:
                if member.pathname.lower().endswith(".mat"):
                    data = b"".join(member.get_blocks())
                    (directory / PurePosixPath(member.pathname).name).write_bytes(data)
    except libarchive.ArchiveError as error:
        raise _make_error(url, f"it is not a complete archive ({error.msg})") from error
    if not any(directory.iterdir()):
        raise _make_error(url, "the archive holds no MAT file")
    return directory


def _make_error(url: str, cause: object) -> ValueError:
    remedy = "Download the data set manually and pass its directory as folder, or pass a mirror."
    return ValueError(f"{url} could not be downloaded: {cause}. {remedy}")


@cache
def load_checksums() -> dict[str, str]:
    """Return the pinned SHA-256 digests, by file name in the cache."""
    lines = Path(__file__).with_name("sha256sums.txt").read_text("ascii").splitlines()
    return {name: digest for digest, name in map(str.split, lines)}
