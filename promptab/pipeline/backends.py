"""Choosing what answers for a model: the mock, a user's function or a server."""

from promptab.errors import InputError
from promptab.inputs.contract.contract import Contract
from promptab.inputs.files import shown
from promptab.inputs.functions import model_function
from promptab.inputs.project import Project
from promptab.inputs.settings.models import OPTIMIZER, Model
from promptab.model.backend import Backend
from promptab.model.function import ProjectFunction
from promptab.model.mock import Mock
from promptab.pipeline.evaluation import Options
from promptab.scoring.embedding import EMBEDDING
from promptab.scoring.judge import JUDGE


def backend_for(project: Project, model: Model, contract: Contract, options: Options) -> Backend:
    if model.section == EMBEDDING:
        return _embedding_backend(project, model)
    llm, is_under_test = model.llm, model.section not in (JUDGE, OPTIMIZER)
    if options.backend and is_under_test:
        return options.backend
    if project.is_mock:
        return Mock(contract)
    if function := model_function(project, model):
        return ProjectFunction(function, model)
    if options.connect and is_under_test:
        return options.connect(model)
    from promptab.model.server import Server

    return Server(llm, model.section)


def _embedding_backend(project: Project, model: Model) -> Backend:
    from promptab.model.embeddings import EmbeddingServer, MockEmbeddings

    if project.is_mock:
        return MockEmbeddings()
    if model.llm.function or not model.llm.address:
        raise InputError(
            f"{shown(project.config)}, {EMBEDDING}: needs a server with /embeddings. "
            "Set BaseUrl, and no Function."
        )
    return EmbeddingServer(model.llm, EMBEDDING)
