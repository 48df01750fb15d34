import pytest

from judder.cli import main


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """A function that runs a command in an empty directory and returns (status, stdout, stderr)."""
    monkeypatch.chdir(tmp_path)

    def run_command(command_line, *arguments):
        with pytest.raises(SystemExit) as raised:
            main([*command_line.split(), *map(str, arguments)])
        return raised.value.code, *capsys.readouterr()

    return run_command
