"""Push a registration: choose a route to the cluster, make sure that it is the right one, deliver, and record."""

from __future__ import annotations

import time
from contextlib import suppress

from .._call import Call
from .._hub.binding import read_identities
from .._hub.cluster import Cluster
from .._hub.membership import register
from .._kube.errors import HubspokeError, InputError
from .._kube.resources import Object
from .._manifest.changes import Change, Report
from .._manifest.identity import Identity, identify, text_at
from .._routes.connection import NotReadyError
from .._routes.rancher import why_not_active
from . import verrazzano
from .delivery import deliver, label_namespace
from .payload import Payload, check_entries, read_payload
from .verrazzano import ManagedCluster

_POLL_SECONDS = 2


def push_registration(call: Call, report: Report) -> None:
    if call["wait_timeout"] < 0:
        raise InputError("`wait_timeout` cannot be negative. Use 0 to look once.")
    check_entries(call.params)
    push = _Push(call, report)
    deadline = time.monotonic() + call["wait_timeout"]
    announced = ""
    while (waiting_for := push.attempt()) and call["wait_timeout"] and not call.check:
        report.values.update(outcome="waiting", waiting_for=waiting_for)
        if (left := deadline - time.monotonic()) <= 0:
            raise HubspokeError(f"Still waiting after {call['wait_timeout']} s: {waiting_for}")
        if waiting_for != announced:
            call.progress(f"waiting: {waiting_for}")
            announced = waiting_for
        time.sleep(min(_POLL_SECONDS, left))
    outcome = "waiting" if waiting_for else "pushed" if push.has_written else "unchanged"
    report.values.update(outcome=outcome, waiting_for=waiting_for)
    if call["bind"] and push.reached and not waiting_for:
        # By the route that the push took, so that deploy refuses a connection that leads anywhere else.
        register(push.reached, report, reach_spoke=True, reclaim=call["reclaim"])


class _Push:
    def __init__(self, call: Call, report: Report) -> None:
        self._call = call
        self._report = report
        self._name: str = call.cluster.name
        self._rancher_options: Object = call["rancher"] or (call["spoke"] or {}).get("rancher") or {}
        self.has_written = False
        self.reached: Cluster | None = None

    def attempt(self) -> str:
        """Try the push once. Return what it waits for, or "" when it is done."""
        call = self._call
        managed = ManagedCluster.read(call.hub, call["namespace"], self._name, check=call.check)
        try:
            applied = self._push_managed(managed) if managed else self._push_named()
        except NotReadyError as waiting:
            if managed:
                self._note(managed.record(False, str(waiting)))
            return str(waiting)
        except HubspokeError as error:
            if managed:
                with suppress(HubspokeError):  # the first error stands
                    self._note(managed.record(False, call.masked(str(error))))
            raise
        if managed:
            self._note(managed.record(True, "The registration was pushed to the cluster", applied=applied))
        return ""

    def _push_named(self) -> bool:
        call = self._call
        if call["capi_cluster"]:
            route = {"capi_cluster": call["capi_cluster"]}
        elif text_at(call["rancher"], "cluster_id"):
            route = {"rancher": call["rancher"]}
        else:
            route = self._spoke_route()
        self._announce(route)
        if not route and verrazzano.is_served(call.hub):
            raise NotReadyError(f"VerrazzanoManagedCluster {call['namespace']}/{self._name} is not on the hub yet.")
        self._deliver(self._reach(route), call["apply_secrets"] or [], call["copy_secrets"] or [])
        return False

    def _spoke_route(self) -> Object:
        """Return the `spoke` option, with the credentials of `rancher` if it leads through Rancher."""
        spoke: Object = self._call["spoke"] or {}
        rancher = self._call["rancher"]
        if not (rancher and spoke.get("rancher")):
            return spoke
        # An ID means another cluster in another Rancher.
        if rancher["url"].rstrip("/") != spoke["rancher"]["url"].rstrip("/"):
            raise InputError("`rancher` and `spoke.rancher` have different URLs. Make them the same, or drop one.")
        return {**spoke, "rancher": {**rancher, "cluster_id": spoke["rancher"].get("cluster_id")}}

    def _push_managed(self, managed: ManagedCluster) -> bool:
        """Push to a VerrazzanoManagedCluster, and return whether Rancher's import manifest is now applied."""
        if managed.capi_cluster:
            self._announce({"capi_cluster": managed.capi_cluster})
            if managed.stage != "Applied":
                self._through_capi(managed)
                if managed.stage == "Completed":
                    return True
                if self.has_written or not (self._rancher_options and managed.rancher_id):
                    return False
            elif not self._rancher_options:
                self._deliver(self._reach({"capi_cluster": managed.capi_cluster}), [], self._call["copy_secrets"] or [])
                return False
        self._through_rancher(managed)
        return False

    def _through_capi(self, managed: ManagedCluster) -> None:
        call = self._call
        cluster = self._reach({"capi_cluster": managed.capi_cluster})
        apply = managed.secrets_to_apply() if call["apply_secrets"] is None else call["apply_secrets"]
        payload = self._deliver(cluster, apply, call["copy_secrets"] or [])
        if managed.stage == "Completed":
            self._wrote(label_namespace(cluster, verrazzano.RANCHER_NAMESPACE, verrazzano.RANCHER_NAMESPACE_LABELS))
        expected = {
            Identity("", "Secret", verrazzano.SPOKE_NAMESPACE, one) for one in verrazzano.SPOKE_SECRETS.values()
        }
        missing = expected - set(map(identify, payload.manifests + payload.secrets))
        if missing and call["apply_secrets"] is None:
            self._report.warn(
                f"The manifest for {self._name} lacks {' and '.join(sorted(map(str, missing)))}. "
                f"Run again once the cluster has the namespace {verrazzano.SPOKE_NAMESPACE}"
                + (", with `rancher` set." if managed.stage == "Completed" else ".")
            )

    def _through_rancher(self, managed: ManagedCluster) -> None:
        call = self._call
        route = {"rancher": {**self._rancher_options, "cluster_id": managed.rancher_id}}
        self._announce(route)
        subject = f"VerrazzanoManagedCluster {managed.namespace}/{managed.name}"
        if not managed.rancher_id:
            missing = "Rancher cluster ID" if managed.capi_cluster else "clusterRef or Rancher cluster ID"
            raise NotReadyError(f"{subject} has no {missing} yet.")
        if not self._rancher_options:
            raise InputError(f"{subject} can be reached only through Rancher. Set `rancher` (hubspoke_rancher).")
        apply = [] if managed.stage == "Applied" else call["apply_secrets"] or []
        copy = managed.secrets_to_copy() if call["copy_secrets"] is None else call["copy_secrets"]
        self._deliver(self._reach(route), apply, copy)

    def _announce(self, route: Object) -> None:
        capi_cluster, rancher = route.get("capi_cluster") or "", route.get("rancher")
        self._report.values.update(
            route="capi" if capi_cluster else "rancher" if rancher else "direct",
            target=capi_cluster or text_at(rancher, "cluster_id"),
        )

    def _reach(self, route: Object) -> Cluster:
        """Connect to the spoke and check its identity. This is the only way to its client, so no write comes first."""
        call = self._call
        if options := route.get("rancher"):
            self._require_active(options | {name: route.get(name) for name in ("timeout", "proxy")})
        cluster = Cluster(self._name, call.hub, lambda: call.connect_spoke(route, self._name), check=call.check)
        read_identities(cluster, reclaim=call["reclaim"])
        self.reached = cluster
        return cluster

    def _require_active(self, options: Object) -> None:
        cluster_id = options.get("cluster_id")
        if not cluster_id:
            raise InputError("`spoke.rancher` does not say which cluster. Set its `cluster_id`.")
        found = self._call.rancher(options).cluster(cluster_id)
        if found is None:
            raise NotReadyError(f"Rancher has no cluster {cluster_id} yet.")
        if reason := why_not_active(found):
            raise NotReadyError(f"Rancher's cluster {cluster_id} is not active yet: {reason}.")

    def _deliver(self, cluster: Cluster, apply: list[Object], copy: list[Object]) -> Payload:
        payload = read_payload(cluster.hub, self._call["namespace"], apply, copy)
        for change in deliver(cluster, payload):
            self._wrote(change)
        return payload

    def _wrote(self, change: Change) -> None:
        self.has_written |= change.is_write
        self._note(change)

    def _note(self, change: Change) -> None:
        """Report a change once per object, however many attempts see it. A write outranks a later read."""
        changes = self._report.changes
        earlier = next((n for n, one in enumerate(changes) if one.subject == change.subject), None)
        if earlier is None:
            changes.append(change)
        elif change.is_write and not (changes[earlier].is_write and changes[earlier].after):
            changes[earlier] = change
