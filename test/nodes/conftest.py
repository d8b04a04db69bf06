import harness
import pytest


@pytest.fixture
def client():
    """Afterwards, no node may have had a fault, or have needed a kernel that it had not warmed."""
    harness.stay_on_loopback()
    with harness.Client() as client:
        yield client
    for process in client.processes:
        print(process.log)
        assert "Traceback" not in process.log
        assert "Please report this" not in process.log
