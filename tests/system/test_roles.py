"""A workspace's rights come from its role's record, and its leftovers are found whatever its name."""

from project import need_sandbox

from shearpin.system.workspace import temp_dirs


def test_the_workspaces_of_any_role_are_removed_and_no_other_link_is_followed(project, monkeypatch):
    monkeypatch.setenv("SHEARPIN_WORK", str(project.work))
    (folder := project.state / "runs/0101-0000-abcd").mkdir(parents=True)
    for role in ("agent-2", "examiner"):
        temp_dirs.create(folder, role, project.root)
    (folder / "mine").symlink_to(project.out)
    assert temp_dirs.list_leftovers(folder) == ["agent-2", "examiner"]
    temp_dirs.discard_all(folder)
    assert (project.areas(), project.out.is_dir()) == ([], True)


def test_only_a_trusted_role_saves_its_downloads(counting):
    need_sandbox()
    for trusted in (False, True):
        with counting.workspace(trusted=trusted) as (workspace, _):
            workspace.run_shell("mkdir -p ~/.cache/pip; echo wheel > ~/.cache/pip/a", 60)
            workspace.save_downloads(workspace.checkout.current_snapshot)
        assert any(counting.state.glob("downloads/**/pip/a")) == trusted
