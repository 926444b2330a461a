"""Choosing what answers for a model: the mock, a user's function or a server."""

from promptab.inputs.contract.contract import Contract
from promptab.inputs.functions import UserFunction
from promptab.inputs.project import Project
from promptab.inputs.settings.models import Model
from promptab.model.backend import Backend
from promptab.model.function import ProjectFunction
from promptab.model.mock import Mock
from promptab.pipeline.evaluation import Options


def backend_for(project: Project, model: Model, contract: Contract, options: Options) -> Backend:
    llm, is_judge = model.llm, model.section == "Judge"
    if options.backend and not is_judge:
        return options.backend
    if project.is_mock:
        return Mock(contract)
    if llm.function:
        return ProjectFunction(
            UserFunction(project, llm.function, f"{model.section}.Function"), model
        )
    if options.connect and not is_judge:
        return options.connect(model)
    from promptab.model.server import Server

    return Server(llm, model.section)
