import harness
import pytest


@pytest.fixture
def client(monkeypatch):
    """Afterwards, no node may have had a fault, or have needed a kernel that it had not warmed."""
    monkeypatch.setenv("NUMBA_DEBUG_CACHE", "1")
    monkeypatch.setenv("PYTHONUNBUFFERED", "1")
    harness.stay_on_loopback()
    with harness.Client() as client:
        yield client
    for process in client.processes:
        lines = process.log.splitlines()
        print(*(line for line in lines if not line.startswith("[cache]")), sep="\n")
        assert "Traceback" not in process.log
        running = process.log.partition("Ready.")[2].splitlines()
        assert not [line for line in running if line.startswith("[cache] data")]
