import harness
import pytest


@pytest.fixture
def client():
    harness.stay_on_loopback()
    with harness.Client() as client:
        yield client
        for process in client.processes:
            print(process.log)  # which pytest shows if the test failed
    for process in client.processes:
        assert "Traceback" not in process.log
