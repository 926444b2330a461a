"""The example projects that come with promptab."""

from promptab.scaffold.files import Contents, common_files, packaged

_TRIAGE = ["appsettings.json", "adversarial.json", "prompts/*.txt", "data/*.*", "rubrics/*.yaml"]


def template_files() -> Contents:
    return packaged(*_TRIAGE) | common_files()
