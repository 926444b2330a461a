"""Telling someone that an unattended run failed."""

import html
from typing import Any

from prefect import Flow
from prefect.blocks.core import Block
from prefect.client.schemas.objects import FlowRun, State
from prefect.logging.loggers import flow_run_logger

from promptab.inputs.project import DEFAULT_CONFIG, build_settings, locate_config
from promptab.orchestration.serve.pinning import deployed_settings
from promptab.text import excerpt

LONGEST_MESSAGE = 1500


def notify(flow: Flow[Any, Any], run: FlowRun, state: State[Any]) -> None:
    """A state hook. The block is the deployment's choice, never a commit's."""
    config = locate_config(run.parameters.get("config", DEFAULT_CONFIG))
    settings = build_settings(deployed_settings(config), str(config), live=False)
    if not (name := settings.prefect.notification_block):
        return
    # Chat services read <!channel> and @everyone as commands, and a case's id may hold them.
    body = html.escape(excerpt(state.message or "", LONGEST_MESSAGE), quote=False)
    body = body.replace("@", "@\N{ZERO WIDTH SPACE}")
    try:
        block: Any = Block.load(name)
        block.notify(body, f"promptab: {run.name}: {state.name}")
    except Exception as error:
        # Not the error's text, which may hold the block's secret address.
        flow_run_logger(run, flow).error(
            f"Prefect.NotificationBlock: {name} sent nothing ({type(error).__name__}). "
            "Check the block on the UI's Blocks page, and name it as type/name."
        )
