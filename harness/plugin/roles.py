"""Which parts of the plugin a process needs. Each is imported only then: some take a second."""

from typing import TYPE_CHECKING

import pytest

from harness.errors import HarnessError
from harness.plugin.collecting import Collecting
from harness.plugin.options import run_options
from harness.session.plan import Plan

if TYPE_CHECKING:
    from harness.plugin.running import Display
    from harness.record.folder import RunFolder
    from harness.session.materials import Materials


def take_roles(config: pytest.Config) -> None:
    register = config.pluginmanager.register
    if config.option.collectonly:
        try:
            register(Collecting(Plan(run_options(config))))
        except HarnessError as error:
            raise pytest.UsageError(str(error)) from None
        return

    from harness.plugin.parallel import Controller, Worker
    from harness.plugin.recording import Recording

    if hasattr(config, "workerinput"):
        from harness.session.materials import Materials

        register(worker := Worker(config))
        plan = Plan(run_options(config))
        _run_tests(config, plan, Materials(plan), worker.folder, worker)
        return
    register(recording := Recording(config))
    if getattr(config.option, "dist", "no") == "loadgroup" and config.option.tx:
        register(Controller(recording))
    else:
        _run_tests(
            config,
            recording.plan,
            recording.materials,
            recording.recorder.folder,
            recording.progress,
        )


def _run_tests(
    config: pytest.Config,
    plan: Plan,
    materials: "Materials",
    folder: "RunFolder",
    display: "Display",
) -> None:
    from harness.plugin.running import Running

    config.pluginmanager.register(Collecting(plan))
    config.pluginmanager.register(Running(plan, materials, folder, display), "harness-running")
