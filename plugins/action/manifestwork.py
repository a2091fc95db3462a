"""Run the module manifestwork."""

from __future__ import annotations

from ..module_utils._kube.resources import Object
from ..module_utils._options import SOURCES, WORK
from ..modules import manifestwork
from ..plugin_utils._ansible.module_action import ModuleAction
from ..plugin_utils._ansible.works import work_entry
from ..plugin_utils._sources.entries import WorkList


class ActionModule(ModuleAction):
    module = manifestwork

    def works(self, params: Object) -> WorkList:
        entry = work_entry(self.task, {name: params[name] for name in WORK})
        params.update(dict.fromkeys(SOURCES))
        return WorkList([entry])
