import jobs
import pytest


@pytest.fixture(autouse=True)
def in_own_folder_and_leaving_no_process(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(tmp_path))  # for what a killed mpirun leaves
    jobs.adopt_orphans()
    yield
    jobs.kill_descendants()
