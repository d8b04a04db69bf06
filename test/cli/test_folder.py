import pytest

from vfc_gpis_ros.cli.folder import check_folder, clear_folder, write_summary


@pytest.mark.parametrize("name", ["mesh.ply", "trajectory.txt", "summary.json"])
def test_a_users_file_with_a_results_name_is_not_replaced(tmp_path, name):
    (tmp_path / name).write_text("[1]")
    with pytest.raises(ValueError, match=f"overwrite .*{name}"):
        check_folder(tmp_path)


@pytest.mark.parametrize("is_finished", [True, False])
def test_an_earlier_runs_files_are_replaced_unless_they_are_inputs(tmp_path, is_finished):
    clear_folder(tmp_path)
    (tmp_path / "mesh.ply").touch()
    (tmp_path / "notes.txt").touch()
    if is_finished:
        write_summary(tmp_path, {})
    with pytest.raises(ValueError, match="overwrite"):
        check_folder(tmp_path, [tmp_path / "mesh.ply"])
    check_folder(tmp_path)
    clear_folder(tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {"notes.txt", "summary.json"}


def test_a_file_put_there_since_is_not_the_earlier_runs(tmp_path):
    write_summary(tmp_path, {})
    (tmp_path / "trajectory.txt").touch()
    with pytest.raises(ValueError, match="overwrite"):
        check_folder(tmp_path)


def test_a_file_is_no_folder(tmp_path):
    (tmp_path / "a").touch()
    with pytest.raises(ValueError, match="is a file"):
        check_folder(tmp_path / "a" / "b")
