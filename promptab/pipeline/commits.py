"""A project as one commit holds it, under the settings of the deployment."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from promptab.errors import InputError
from promptab.git import ask_git, changed_files, find_commit, top_level
from promptab.inputs.files import Commit, shown
from promptab.inputs.project import Change, Project, build_settings, read_document
from promptab.inputs.prompts.files import is_prompt_name, prompt_paths
from promptab.store.lock import lock_path
from promptab.text import excerpt, squash

# The settings that locate inputs. No other is taken from a commit.
_LOCATING = {
    "Experiment": (
        "DatasetPath",
        "PromptDirectory",
        "PromptFiles",
        "Columns",
        "ExcludeCases",
        "Holdout",
        "SkipEmptyMessages",
    ),
    "Contract": ("Format", "Schema", "TextField", "Rubrics", "Tools", "Match"),
}


def change_in(folder: Path, revision: str, base: str | None = None) -> Change:
    """`base` is by default the commit's first parent."""
    top = top_level(folder)
    commit = _require_commit(top, revision)
    earlier = find_commit(top, f"{commit}^")
    if base:
        # What the base has gained since the two parted is no edit of this commit's.
        base = _require_commit(top, base)
        earlier = ask_git(top, "merge-base", base, commit) or base
    return Change(
        commit, earlier, changed_files(top, earlier, commit), Commit(top, earlier or commit)
    )


def project_at(config: Path, change: Change, deployed: Mapping[str, Any], live: bool) -> Project:
    """`deployed` is the deployment's settings document."""
    files = Commit(top_level(config.parent), change.commit)
    committed = read_document(files, config) if files.exists(config) else deployed
    document = {key: value for key, value in deployed.items() if not _section_named(key)}
    for section, locating in _LOCATING.items():
        ours, theirs = _section(deployed, section), _section(committed, section)
        is_locating = set(map(squash, locating)).__contains__
        document[section] = {
            **{key: value for key, value in ours.items() if not is_locating(squash(key))},
            **{key: value for key, value in theirs.items() if is_locating(squash(key))},
        }
    place = f"{shown(config)} at {change.commit[:10]}"
    settings = build_settings(document, place, live)
    # A commit from before the holdout must not show the cases that are held out today.
    if settings.experiment.holdout is None:
        today = {
            k: v for k, v in _section(deployed, "Experiment").items() if squash(k) == "holdout"
        }
        share = build_settings({"Experiment": today}, shown(config), live).experiment.holdout
        if isinstance(share, float):
            settings = build_settings(document, place, live, {"Experiment": {"Holdout": share}})
    return Project(config, settings, files, change)


def touches(project: Project, change: Change) -> bool:
    """Whether a commit changed anything that a run reads."""
    settings = project.settings
    named = [
        settings.experiment.dataset_path,
        settings.contract.schema_file,
        settings.contract.tools,
    ]
    named += settings.contract.rubrics
    inputs = {project.config, lock_path(project), *prompt_paths(project)[0]}
    inputs |= {project.path(name) for name in named if name}
    inputs |= {project.holdout_path} if project.holdout_path else set()
    changed = change.earlier_paths

    def is_changed(path: Path) -> bool:
        # A link on the way to it may have been pointed elsewhere.
        real = project.files.real_path(path)
        return path in changed or real in changed or real != change.earlier_files.real_path(path)

    if any(map(is_changed, inputs)):
        return True
    if any(
        path.parent == project.prompt_directory and is_prompt_name(path.name) for path in changed
    ):
        return True
    # Last, and imported here, since it may have to read the cases.
    from promptab.pipeline.included_files import included_files

    return any(map(is_changed, included_files(project)))


def _require_commit(top: Path, revision: str) -> str:
    commit = find_commit(top, revision)
    if commit is None:
        raise InputError(f"{top} has no commit {excerpt(revision)}. Fetch it, or correct the name.")
    return commit


def _section_named(key: str) -> str | None:
    return next((section for section in _LOCATING if squash(section) == squash(key)), None)


def _section(document: Mapping[str, Any], section: str) -> Mapping[str, Any]:
    found: object = next(
        (value for key, value in document.items() if _section_named(key) == section), {}
    )
    if not isinstance(found, dict):
        raise InputError(f"The settings' {section} should be a set of keys and values.")
    return found
