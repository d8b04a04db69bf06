import pytest

from vfc_gpis_ros.cli.folder import check_folder, drafting, publish, write_summary


@pytest.mark.parametrize("name", ["mesh.ply", "trajectory.txt", "summary.json"])
def test_a_users_file_with_a_results_name_is_not_replaced(tmp_path, name):
    (tmp_path / name).write_text("[1]")
    with pytest.raises(ValueError, match=f"overwrite .*{name}"):
        check_folder(tmp_path)


def run(folder, *names, **summary):
    check_folder(folder)
    with drafting(folder) as draft:
        for name in names:
            (draft / name).touch()
        write_summary(draft, summary)
        return publish(draft)


def test_an_earlier_runs_files_are_replaced_unless_they_are_inputs(tmp_path):
    run(tmp_path, "mesh.ply")
    (tmp_path / "notes.txt").touch()
    with pytest.raises(ValueError, match="overwrite"):
        check_folder(tmp_path, [tmp_path / "mesh.ply"])
    run(tmp_path, "flow.npy")
    assert {path.name for path in tmp_path.iterdir()} == {"notes.txt", "flow.npy", "summary.json"}


def test_a_failed_run_goes_aside_only_for_one_that_succeeded(tmp_path):
    assert run(tmp_path, error="a") == run(tmp_path, error="b") == run(tmp_path) == tmp_path
    assert run(tmp_path, error="c") == run(tmp_path, error="d") == tmp_path / "failed"
    (tmp_path / "failed/notes.txt").touch()
    run(tmp_path)
    assert [path.name for path in (tmp_path / "failed").iterdir()] == ["notes.txt"]


def test_a_file_put_there_since_is_not_the_earlier_runs(tmp_path):
    write_summary(tmp_path, {})
    (tmp_path / "trajectory.txt").touch()
    with pytest.raises(ValueError, match="overwrite"):
        check_folder(tmp_path)


def test_a_file_is_no_folder(tmp_path):
    (tmp_path / "a").touch()
    with pytest.raises(ValueError, match="is a file"):
        check_folder(tmp_path / "a" / "b")
