"""Only a signed commit and a signed artifact reach a spoke."""

import subprocess

from support import registry
from support.git_server import GitRepository
from support.runs import run_fleet
from support.sources import config_map, write


def test_nothing_is_delivered_until_each_source_is_signed(new_fleet, name, tmp_path):
    spoke, key, shop = new_fleet.spokes[0], tmp_path / "key", GitRepository(tmp_path / "shop")
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    write(tmp_path, {"signers": f"* {key.with_suffix('.pub').read_text()}", "app/a.yaml": config_map("from-oci")})
    shop.commit({"a.yaml": config_map("from-git")})
    (tmp_path / "registry").mkdir()

    def deploy():
        programs = ":".join(str(registry.program(one).parent) for one in ("oras", "cosign"))
        env = {"XDG_CACHE_HOME": str(tmp_path / "cache"), "PATH": f"{programs}:{shop.environ['PATH']}"}
        done = run_fleet("deploy", inventory, tmp_path, environ=env | {"HOME": str(tmp_path)})
        assert registry.PASSWORD not in f"{done.output}{done.results}"
        names = {one["metadata"]["name"] for one in spoke.get("/api/v1/configmaps")["items"]}
        return done, names & {"from-git", "from-oci"}

    with registry.running(tmp_path / "registry") as server:
        digest = server.push("app:latest", tmp_path / "app", "a.yaml")
        work = {"name": "shop", "namespace": name, "create_namespace": True}
        inventory = new_fleet.inventory(
            [spoke],
            hubspoke_works=[work | {"src": [shop.location(), {"oci": server.url("app")}]}],
            hubspoke_repositories=[
                {"url": shop.url, "allowed_signers": str(tmp_path / "signers")},
                server.entry(cosign_keys=[server.key("ours")]),
            ],
        )
        done, delivered = deploy()
        assert (bool(done.failed), "no valid signature" in done.output, delivered) == (True, True, set())

        shop.git("-c", "gpg.format=ssh", "commit", "--allow-empty", f"--gpg-sign={key}", "--message=Signed")
        done, delivered = deploy()
        assert (bool(done.failed), "has no signature" in done.output, delivered) == (True, True, set())

        server.sign(f"app@{digest}", "ours")
        done, delivered = deploy()
        assert (done.failed, delivered) == ([], {"from-git", "from-oci"}), done.output
