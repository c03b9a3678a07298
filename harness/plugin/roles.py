"""Which parts of the plugin a process needs. Each is imported only then: some take a second."""

import pytest

from harness.plugin.collecting import Collecting
from harness.plugin.options import lab_of, selection
from harness.plugin.refusal import refusing


def take_roles(config: pytest.Config) -> None:
    register = config.pluginmanager.register
    if config.option.collectonly:
        with refusing():
            register(Collecting(*selection(config)))
        return

    from harness.plugin.parallel import Controller, Worker
    from harness.plugin.recording import Recording
    from harness.plugin.running import Running

    if hasattr(config, "workerinput"):
        lab = lab_of(config)
        register(worker := Worker(config, lab))
        running = Running(lab, worker, worker)
    else:
        register(recording := Recording(config))
        if getattr(config.option, "dist", "no") == "loadgroup" and config.option.tx:
            register(Controller(recording))
            return
        lab = recording.lab
        running = Running(lab, recording.recorder, recording.progress)
    register(Collecting(lab.boards, lab.targets))
    register(running, "harness-running")
